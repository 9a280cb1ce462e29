package skillindex

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"io"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/skill"
)

// keptDigests take about 8 MiB.
const keptDigests = 50_000

// writeArchive writes the same bytes for the same files, on any node. It does not compress, since a compressor's output may
// change with its version. The format is zip because clients read neither long names nor non-ASCII ones from a tar.
func writeArchive(ctx context.Context, w io.Writer, r *view.NodeReader, f folder) error {
	archive := zip.NewWriter(w)
	for _, file := range f.Item {
		data, err := r.FileDocument(f.Skills[0], file.File).ReadFile(ctx)
		if err != nil {
			return err
		}
		header := &zip.FileHeader{Name: file.served, Method: zip.Store, Modified: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
		header.SetMode(0o644)
		if file.Executable {
			header.SetMode(0o755)
		}
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := entry.Write(data); err != nil {
			return err
		}
	}
	return archive.Close()
}

// digests keeps the hashes of archives by their content, so that an index reads a skill's files only once.
type digests struct {
	kept    *lru.Cache[skill.Digest, skill.Digest]
	failing *lru.Cache[string, bool] // by publisher: whether the last attempt at one of its skills failed
	making  singleflight.Group
}

func newDigests() *digests {
	kept, _ := lru.New[skill.Digest, skill.Digest](keptDigests) // the size is positive
	failing, _ := lru.New[string, bool](keptDigests)
	return &digests{kept: kept, failing: failing}
}

// of goes on with a skill that it has begun after ctx ends, or a large one on a slow link would never be listed.
// Such a skill counts as on its way, unless its publisher is gone or has been failing.
func (d *digests) of(ctx context.Context, r *view.NodeReader, f folder) (skill.Digest, error) {
	if digest, ok := d.kept.Get(f.Content); ok {
		return digest, nil
	}
	if err := ctx.Err(); err != nil {
		return skill.Digest{}, err
	}
	publisher := f.Skills[0].Publisher
	making := d.making.DoChan(string(f.Content[:]), func() (any, error) {
		hash := sha256.New()
		err := writeArchive(context.WithoutCancel(ctx), hash, r, f)
		digest := skill.Digest(hash.Sum(nil))
		d.failing.Add(publisher.PeerID, err != nil)
		if err == nil {
			d.kept.Add(f.Content, digest)
		}
		return digest, err
	})
	select {
	case made := <-making:
		return made.Val.(skill.Digest), made.Err
	case <-ctx.Done():
		if failing, _ := d.failing.Get(publisher.PeerID); failing || publisher.Presence.Gone() {
			return skill.Digest{}, ctx.Err()
		}
		return skill.Digest{}, view.ErrIncomplete
	}
}
