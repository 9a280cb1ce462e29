package store

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

// failer is what *testing.T and *rapid.T have in common.
type failer interface {
	Helper()
	Fatalf(string, ...any)
	Cleanup(func())
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wantError(t failer, err, want error, mentions ...string) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
	for _, text := range mentions {
		if !strings.Contains(err.Error(), text) {
			t.Fatalf("%q does not mention %q", err, text)
		}
	}
}

func wantEqual(t failer, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %.600v\nwant %.600v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func open(t failer, dir string) *Store {
	t.Helper()
	s, err := Open(dir)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func readFile(t failer, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func names(t failer, dir string) []string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	var all []string
	for _, entry := range entries {
		all = append(all, entry.Name())
	}
	return all
}

func byHash(blobs ...[]byte) map[[32]byte][]byte {
	all := map[[32]byte][]byte{}
	for _, blob := range blobs {
		all[sha256.Sum256(blob)] = blob
	}
	return all
}

// blobs returns count different blobs of about size bytes.
func blobs(label string, count, size int) map[[32]byte][]byte {
	var all [][]byte
	for i := range count {
		all = append(all, fmt.Appendf(bytes.Repeat([]byte{'.'}, size), "%s %d", label, i))
	}
	return byHash(all...)
}

// userData is all that node.db holds.
type userData struct {
	Skills []Skill
	Tokens []Token
	Peers  []Peer
}

func readUserData(t failer, s *Store) userData {
	t.Helper()
	skills, err1 := s.Skills()
	tokens, err2 := s.Tokens()
	peers, err3 := s.Peers()
	must(t, errors.Join(err1, err2, err3))
	return userData{skills, tokens, peers}
}

// fill writes enough for branch, leaf, overflow, inline and free pages.
func fill(t failer, s *Store) userData {
	t.Helper()
	when := time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)
	want := userData{
		Tokens: []Token{{Name: "ci", Hash: sha256.Sum256([]byte("ci")), Publish: true, Prefix: "com.example.", CreatedAt: when}},
		Peers:  []Peer{{ID: "first", Addrs: []string{"/ip4/127.0.0.1/tcp/7471"}, SeenAt: when}},
	}
	for i := range 24 {
		want.Skills = append(want.Skills, Skill{ID: fmt.Sprintf("skill-%02d", i), Document: bytes.Repeat([]byte{'a' + byte(i)}, 1+i*i*8)})
	}
	want.Skills[1].LeaseEnd = when
	must(t, errors.Join(s.PutSkills(want.Skills[1:]...), s.PutToken(want.Tokens[0]), s.SetPeers(want.Peers), s.PutSkills(want.Skills[0])))
	return want
}

func sortedValues[T any](m map[string]T) []T {
	var all []T
	for _, key := range slices.Sorted(maps.Keys(m)) {
		all = append(all, m[key])
	}
	return all
}

func TestUserDataMatchesModel(t *testing.T) {
	name := rapid.SampledFrom([]string{"a", "A", "a/b", "\x00", "é", strings.Repeat("long", 256)})
	moment := rapid.OneOf(rapid.Just(time.Time{}), rapid.Map(rapid.Int64(), func(n int64) time.Time { return time.Unix(0, n).UTC() }))
	skill := rapid.Custom(func(t *rapid.T) Skill {
		document := bytes.Repeat([]byte{rapid.Byte().Draw(t, "byte")}, rapid.IntRange(0, 9000).Draw(t, "size"))
		native := rapid.SampledFrom([][]byte{nil, []byte("one"), []byte("another")}).Draw(t, "native")
		return Skill{name.Draw(t, "id"), document, native, moment.Draw(t, "lease")}
	})
	tempDir := t.TempDir
	testkit.Check(t, func(t *rapid.T) {
		dir := tempDir()
		s := open(t, dir)
		skills, tokens, peers := map[string]Skill{}, map[string]Token{}, map[string]Peer{}
		t.Repeat(map[string]func(*rapid.T){
			"put skills": func(t *rapid.T) {
				batch := rapid.SliceOfN(skill, 0, 4).Draw(t, "skills")
				must(t, s.PutSkills(batch...))
				for _, skill := range batch {
					skills[skill.ID] = skill
				}
			},
			"delete skills": func(t *rapid.T) {
				ids := rapid.SliceOfN(name, 0, 3).Draw(t, "ids")
				must(t, s.DeleteSkills(ids...))
				maps.DeleteFunc(skills, func(id string, _ Skill) bool { return slices.Contains(ids, id) })
			},
			"put token": func(t *rapid.T) {
				token := Token{
					Name: name.Draw(t, "name"), Hash: [32]byte{rapid.Byte().Draw(t, "hash")}, Publish: rapid.Bool().Draw(t, "publish"),
					Prefix: name.Draw(t, "prefix"), Call: rapid.Bool().Draw(t, "call"),
					CreatedAt: moment.Draw(t, "created"), ExpiresAt: moment.Draw(t, "expires"),
				}
				must(t, s.PutToken(token))
				tokens[token.Name] = token
			},
			"delete token": func(t *rapid.T) {
				name := name.Draw(t, "name")
				must(t, s.DeleteToken(name))
				delete(tokens, name)
			},
			"set peers": func(t *rapid.T) {
				clear(peers)
				for _, id := range rapid.SliceOfN(name, 0, 3).Draw(t, "ids") {
					peers[id] = Peer{id, rapid.SliceOfN(name, 1, 2).Draw(t, "addrs"), moment.Draw(t, "seen"), moment.Draw(t, "lost"), rapid.Bool().Draw(t, "left")}
				}
				must(t, s.SetPeers(sortedValues(peers)))
			},
			"reopen": func(t *rapid.T) {
				must(t, s.Close())
				s = open(t, dir)
			},
			"": func(t *rapid.T) {
				wantEqual(t, "user data", readUserData(t, s), userData{sortedValues(skills), sortedValues(tokens), sortedValues(peers)})
			},
		})
	})
}

func TestFolderInUse(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir)
	_, err := Open(dir)
	wantError(t, err, ErrInUse, dir)
	must(t, first.Close())
	open(t, dir)
}

func TestFolderIsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		testkit.Missing(t, "Windows has no mode bits")
	}
	dir := filepath.Join(t.TempDir(), "state", "skillnode")
	open(t, dir)
	createSecrets(t, dir)
	wantEqual(t, "files", names(t, dir), []string{cacheFile, cacheFile + inUseSuffix, identityFile, lockFile, nodeFile, tokenFile})
	for _, name := range append(names(t, dir), ".") {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestClosedStoreRefuses(t *testing.T) {
	s := open(t, t.TempDir())
	must(t, s.Close())
	wantError(t, s.PutSkills(Skill{ID: "a"}), os.ErrClosed)
	wantError(t, s.UpdateCache([]CacheUpdate{{Publisher: "p", Forget: true}}), os.ErrClosed)
	wantError(t, s.LoadCache(nil), os.ErrClosed)
}

func TestFailedBatchStoresNothing(t *testing.T) {
	s := open(t, t.TempDir())
	if s.PutSkills(Skill{ID: "a"}, Skill{ID: strings.Repeat("z", 1<<16)}) == nil {
		t.Fatal("an oversized id was accepted")
	}
	wantEqual(t, "user data", readUserData(t, s), userData{})
}

// The files in testdata were written by the first version, and must open for ever.
func TestFormat1StillOpens(t *testing.T) {
	dir := t.TempDir()
	must(t, Restore(dir, bytes.NewReader(gunzip(t, "testdata/format1-backup.tar.gz"))))
	must(t, os.WriteFile(filepath.Join(dir, cacheFile), gunzip(t, "testdata/format1-cache.db.gz"), 0o600))
	old, fresh := open(t, dir), open(t, t.TempDir())
	wantEqual(t, "user data", readUserData(t, old), fill(t, fresh))
	cached, err := readCache(old)
	must(t, err)
	wantEqual(t, "cache", cached, fillCache(t, fresh))
}

func gunzip(t *testing.T, path string) []byte {
	t.Helper()
	r, err := gzip.NewReader(bytes.NewReader(readFile(t, path)))
	must(t, err)
	content, err := io.ReadAll(r)
	must(t, err)
	return content
}
