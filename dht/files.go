package dht

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

// maxReadAhead bounds the skills whose files are being fetched with nobody waiting for them.
const maxReadAhead = 16

// ErrWithheld means that a publisher did not give this node a file of a restricted or private skill.
var ErrWithheld = errors.New("the skill is not public, and its publisher gives its files only to its own token holders and to the peers in its --share-with")

// fileFetcher fetches the files of Agent Skills, one fetch at a time for each skill, so that none moves twice.
type fileFetcher struct {
	*blobs

	mu      sync.Mutex
	running map[skillFiles]chan struct{} // closed when that fetch ends
}

type skillFiles struct {
	publisher peer.ID
	manifest  tree.Hash
}

// fetchFile returns one file. With readAhead it goes on to save the skill's others, from the peer that had this one.
func (f *fileFetcher) fetchFile(ctx context.Context, publisher peer.ID, b tree.Blob, readAhead bool) ([]byte, error) {
	if b.Record.Access != skill.Public {
		return f.fetchShared(ctx, publisher, b)
	}
	release, others, err := f.awaitTurn(ctx, skillFiles{publisher, b.Record.Native.Hash})
	if err != nil {
		return nil, err
	}
	if data := f.store.Load(publisher, b); data != nil {
		release()
		return data, nil
	}
	data, from, err := f.fetch(ctx, publisher, b)
	continues := err == nil && readAhead && others < maxReadAhead && f.tasks.Go(func(ctx context.Context) {
		defer release()
		ctx, cancel := context.WithTimeout(ctx, blobTimeout)
		defer cancel()
		_ = f.fetchMany(ctx, from, publisher, f.store.Files(publisher, b.Record)) // what is missing is fetched when it is asked for
	})
	if !continues {
		release()
	}
	return data, err
}

// awaitTurn also returns for how many other skills a fetch is running.
func (f *fileFetcher) awaitTurn(ctx context.Context, of skillFiles) (release func(), others int, err error) {
	for {
		f.mu.Lock()
		done, taken := f.running[of]
		if !taken {
			done, others = make(chan struct{}), len(f.running)
			f.running[of] = done
		}
		f.mu.Unlock()
		if !taken {
			return func() {
				f.mu.Lock()
				defer f.mu.Unlock()
				delete(f.running, of)
				close(done)
			}, others, nil
		}
		select {
		case <-done:
		case <-ctx.Done():
			return nil, 0, ctx.Err()
		}
	}
}

// fetchShared asks the publisher alone, since nobody else has the file or may learn of the skill.
func (f *fileFetcher) fetchShared(ctx context.Context, publisher peer.ID, b tree.Blob) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, blobTimeout+transferTime(b.Size))
	defer cancel()
	var data []byte
	err := f.router.connect(ctx, publisher)
	if err == nil {
		data, err = f.download(ctx, supplier{id: publisher}, publisher, b)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w that has the file; only the publisher of a skill that is not public does: %w", ErrUnreachable, err)
	case data == nil:
		return nil, ErrWithheld
	}
	return data, nil
}

// transferTime is what a slow link needs for so many bytes, beyond the fixed timeouts.
func transferTime(size int) time.Duration {
	const slowRate = 256 << 10 // bytes a second
	return time.Duration(size/slowRate) * time.Second
}
