package blobs

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

// maxReadAhead bounds the skills whose files are being fetched with nobody waiting for them.
const maxReadAhead = 16

// ErrWithheld means that a publisher did not give this node a file of a restricted or private skill.
var ErrWithheld = errors.New("the skill is not public, and its publisher gives its files " +
	"only to its own token holders and to the peers in its --share-with")

// fileFetches allows one fetch of files at a time for each Agent Skill, so that none moves twice.
type fileFetches struct {
	mu      sync.Mutex
	running map[skillFiles]chan struct{} // closed when that fetch ends
}

type skillFiles struct {
	publisher peer.ID
	manifest  tree.Hash
}

// FetchFile returns one file. With readAhead it goes on to save the skill's others, from the peer that had this one.
func (sv *Service) FetchFile(ctx context.Context, publisher peer.ID, b tree.Blob, readAhead bool) ([]byte, error) {
	if b.Record.Access != skill.Public {
		return sv.fetchShared(ctx, publisher, b)
	}
	release, others, err := sv.files.awaitTurn(ctx, skillFiles{publisher: publisher, manifest: b.Record.Native.Hash})
	if err != nil {
		return nil, err
	}
	if data := sv.store.Load(publisher, b); data != nil {
		release()
		return data, nil
	}
	data, from, err := sv.fetch(ctx, publisher, b)
	continues := err == nil && readAhead && others < maxReadAhead && sv.Tasks.Go(func(ctx context.Context) {
		defer release()
		ctx, cancel := context.WithTimeout(ctx, blobTimeout)
		defer cancel()
		_ = sv.fetchMany(ctx, from, publisher, sv.store.Files(publisher, b.Record)) // what is missing is fetched when it is asked for
	})
	if !continues {
		release()
	}
	return data, err
}

// awaitTurn waits until no other fetch of a skill's files is running. It also returns for how many other skills one is.
func (f *fileFetches) awaitTurn(ctx context.Context, of skillFiles) (release func(), others int, err error) {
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
func (sv *Service) fetchShared(ctx context.Context, publisher peer.ID, b tree.Blob) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, blobTimeout+wire.TransferTime(b.Size))
	defer cancel()
	var data []byte
	err := sv.connect(ctx, publisher)
	if err == nil {
		data, err = sv.download(ctx, supplier{id: publisher}, publisher, b)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w that has the file; only the publisher of a skill that is not public does: %w", wire.ErrUnreachable, err)
	case data == nil:
		return nil, ErrWithheld
	}
	return data, nil
}

// FetchEarlierFile asks the publisher alone, since nobody else keeps an earlier version. No manifest gives the file's size.
func (sv *Service) FetchEarlierFile(ctx context.Context, publisher peer.ID, id string, hash tree.Hash) (data []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, blobTimeout+wire.TransferTime(skill.MaxSkillBytes))
	defer cancel()
	exchange := func(s *wire.Stream) error {
		if err := s.Send([]blobRef{{ID: id, Hash: hash}}); err != nil {
			return err
		}
		if err := sv.largeReads.Acquire(ctx, skill.MaxSkillBytes); err != nil {
			return err
		}
		defer sv.largeReads.Release(skill.MaxSkillBytes)
		frame, err := s.ReadFrame(skill.MaxSkillBytes)
		if err != nil || len(frame) == 0 {
			return err
		}
		if tree.Sum(frame) != hash {
			return fmt.Errorf("%w: a file that has another hash", wire.ErrMisbehaved)
		}
		data = frame
		return nil
	}
	if err = sv.connect(ctx, publisher); err == nil {
		err = sv.transport.Exchange(ctx, publisher, wire.Request{Op: wire.OpBlobs, Publisher: wire.ID(publisher)}, exchange)
	}
	if err != nil {
		return nil, fmt.Errorf("%w that has the file; only the publisher keeps earlier versions: %w", wire.ErrUnreachable, err)
	}
	return data, nil
}
