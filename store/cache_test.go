package store

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

type cached struct {
	Head               []byte
	Pages, Descriptors map[[32]byte][]byte
}

// cacheModel is what a cache should hold, by publisher.
type cacheModel map[string]cached

func (m cacheModel) apply(updates []CacheUpdate) {
	for _, u := range updates {
		p, known := m[u.Publisher]
		if !known || u.Forget {
			p = cached{Pages: byHash(), Descriptors: byHash()}
		}
		if u.Head != nil {
			p.Head, p.Pages = u.Head, u.Pages
		}
		maps.Copy(p.Descriptors, u.PutDescriptors)
		for _, hash := range u.DeleteDescriptors {
			delete(p.Descriptors, hash)
		}
		if m[u.Publisher] = p; p.Head == nil && len(p.Descriptors) == 0 {
			delete(m, u.Publisher)
		}
	}
}

func readCache(s *Store) (cacheModel, error) {
	all := cacheModel{}
	return all, s.LoadCache(func(p Publisher) error {
		all[p.ID] = cached{p.Head, p.Pages, byHash()}
		for hash, size := range p.Descriptors {
			descriptor, err := s.Descriptor(p.ID, hash)
			if err != nil {
				return err
			}
			if len(descriptor) != size {
				return fmt.Errorf("a descriptor of %d bytes was listed with %d", len(descriptor), size)
			}
			all[p.ID].Descriptors[hash] = descriptor
		}
		return nil
	})
}

func fillCache(t failer, s *Store) cacheModel {
	t.Helper()
	want := cacheModel{}
	for _, id := range []string{"\x00\xff", "b", "bb"} {
		updates := []CacheUpdate{{Publisher: id, Head: []byte("head " + id), Pages: blobs(id, 2, 3000), PutDescriptors: blobs(id, 30, 200)}}
		must(t, s.UpdateCache(updates))
		want.apply(updates)
	}
	return want
}

func wantCache(t failer, s *Store, want cacheModel, resets int) {
	t.Helper()
	got, err := readCache(s)
	must(t, err)
	wantEqual(t, "cache", got, want)
	if count, cause := s.CacheResets(); count != resets || (cause != nil) != (resets > 0) {
		t.Fatalf("got %d resets (%v), want %d", count, cause, resets)
	}
}

func TestCacheMatchesModel(t *testing.T) {
	blob := rapid.Map(rapid.IntRange(0, 6), func(n int) []byte { return bytes.Repeat([]byte{byte(n)}, 700*n) })
	set := rapid.Map(rapid.SliceOfN(blob, 0, 4), func(b [][]byte) map[[32]byte][]byte { return byHash(b...) })
	publisher := rapid.SampledFrom([]string{"a", "a\x00", "ab", "\xff"})
	update := rapid.Custom(func(t *rapid.T) CacheUpdate {
		return CacheUpdate{
			Publisher:         publisher.Draw(t, "publisher"),
			Forget:            rapid.IntRange(0, 4).Draw(t, "forget") == 4,
			Head:              rapid.SampledFrom([][]byte{nil, []byte("one"), []byte("two")}).Draw(t, "head"),
			Pages:             set.Draw(t, "pages"),
			PutDescriptors:    set.Draw(t, "put"),
			DeleteDescriptors: sortedHashes(set.Draw(t, "delete")),
		}
	})
	tempDir := t.TempDir
	testkit.Check(t, func(t *rapid.T) {
		s, model := open(t, tempDir()), cacheModel{}
		for _, updates := range rapid.SliceOfN(rapid.SliceOfN(update, 0, 5), 1, 8).Draw(t, "batches") {
			must(t, s.UpdateCache(updates))
			model.apply(updates)
			wantCache(t, s, model, 0)

			id, hash := publisher.Draw(t, "asked of"), sha256.Sum256(blob.Draw(t, "asked for"))
			if _, held := model[id].Descriptors[hash]; !held {
				_, err := s.Descriptor(id, hash)
				wantError(t, err, ErrNotFound)
			}
		}
	})
}

func TestBadUpdateChangesNothing(t *testing.T) {
	s := open(t, t.TempDir())
	want := fillCache(t, s)
	for _, bad := range []CacheUpdate{{}, {Publisher: "late", PutDescriptors: map[[32]byte][]byte{{1}: []byte("other")}}} {
		if s.UpdateCache([]CacheUpdate{{Publisher: "b", Forget: true}, bad}) == nil {
			t.Fatalf("accepted %v", bad)
		}
		wantCache(t, s, want, 0)
	}
}

func TestRefusedPublisherResetsCache(t *testing.T) {
	dir := t.TempDir()
	s, refusal := open(t, dir), errors.New("bad signature")
	for resets := 1; resets <= 2; resets++ {
		fillCache(t, s)
		err := s.LoadCache(func(Publisher) error { return refusal })
		wantError(t, err, ErrCacheReset)
		wantError(t, err, refusal)
		wantCache(t, s, cacheModel{}, resets)
	}
	wantEqual(t, "files", names(t, dir), []string{cacheFile, cacheFile + ".damaged", cacheFile + inUseSuffix, lockFile, nodeFile})
}

func TestMostlyFreeCacheIsCompacted(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	want := fillCache(t, s)
	must(t, s.UpdateCache([]CacheUpdate{{Publisher: "large", PutDescriptors: blobs("large", 40, 100_000)}}))
	must(t, s.UpdateCache([]CacheUpdate{{Publisher: "large", Forget: true}}))
	must(t, s.Close())

	wantCache(t, open(t, dir), want, 0)
	info, err := os.Stat(filepath.Join(dir, cacheFile))
	must(t, err)
	if info.Size() > 1<<20 {
		t.Errorf("the cache still takes %d bytes", info.Size())
	}
}

// The time per descriptor should be about the same at both sizes.
func BenchmarkUpdateCache(b *testing.B) {
	for _, count := range []int{5_000, 50_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			s, descriptors := open(b, b.TempDir()), blobs("descriptor", count, 1000)
			for b.Loop() {
				must(b, s.UpdateCache([]CacheUpdate{{Publisher: "p", Forget: true, PutDescriptors: descriptors}}))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/descriptor")
		})
	}
}
