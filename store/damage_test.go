package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

// damaged yields copies of a bbolt file that are cut short, zeroed in part,
// overwritten with another of its pages, or changed in one bit.
func damaged(file []byte) iter.Seq2[string, []byte] {
	page := os.Getpagesize()
	all := map[string]func([]byte) []byte{}
	for at := 0; at < len(file); at += page {
		all[fmt.Sprint("cut at ", at)] = func(b []byte) []byte { return b[:at] }
		all[fmt.Sprint("cut at ", at+100)] = func(b []byte) []byte { return b[:at+100] }
		all[fmt.Sprint("page zeroed at ", at)] = func(b []byte) []byte { clear(b[at : at+page]); return b }
		all[fmt.Sprint("sector zeroed at ", at+512)] = func(b []byte) []byte { clear(b[at+512 : at+1024]); return b }
		all[fmt.Sprint("page misplaced at ", at)] = func(b []byte) []byte { copy(b[at:at+page], file[(at+3*page)%len(file):]); return b }
		all[fmt.Sprint("bit flipped at ", at+25)] = func(b []byte) []byte { b[at+25] ^= 1; return b }
	}
	return func(yield func(string, []byte) bool) {
		for name, harm := range all {
			if !yield(name, harm(bytes.Clone(file))) {
				return
			}
		}
	}
}

// Damage that spares the records is harmless. Any other is refused: the data is never wrong, nor older.
func TestDamagedNodeDBIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	path, s := filepath.Join(dir, nodeFile), open(t, dir)
	want := fill(t, s)
	must(t, s.Close())

	for name, content := range damaged(readFile(t, path)) {
		t.Run(name, func(t *testing.T) {
			must(t, os.WriteFile(path, content, 0o600))
			s, err := Open(dir)
			if err != nil {
				wantError(t, err, ErrDamaged, path, "restore a backup")
				wantEqual(t, "file", readFile(t, path), content)
				return
			}
			defer s.Close()
			wantEqual(t, "user data", readUserData(t, s), want)
			must(t, s.PutSkills(want.Skills...))
		})
	}
}

func TestEitherMetaPageMayBeTorn(t *testing.T) {
	size := os.Getpagesize()
	for name, tear := range map[string]func(page []byte){
		"zeroed":       func(page []byte) { clear(page) },
		"half written": func(page []byte) { clear(page[48:]) },
	} {
		for page := range 2 {
			t.Run(fmt.Sprint(name, " ", page), func(t *testing.T) {
				dir := t.TempDir()
				path, s := filepath.Join(dir, nodeFile), open(t, dir)
				want := fill(t, s)
				must(t, errors.Join(s.DeleteSkills(want.Skills[0].ID), s.Close()))
				want.Skills = want.Skills[1:]

				content := readFile(t, path)
				tear(content[page*size:][:size])
				// The second start follows one that was killed during its check.
				for range 2 {
					must(t, os.WriteFile(path, content, 0o600))
					s = open(t, dir)
					wantEqual(t, "user data", readUserData(t, s), want)
					must(t, errors.Join(s.PutSkills(want.Skills...), s.Close()))
					marker(path + checkingSuffix).set()
				}
			})
		}
	}
}

// withCycle makes the top page of a bucket its own first child.
func withCycle(t *testing.T, path, bucket string) []byte {
	t.Helper()
	db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true})
	must(t, err)
	var root uint64
	err = db.View(func(tx *bolt.Tx) error { root = uint64(tx.Bucket([]byte(bucket)).Root()); return nil })
	must(t, errors.Join(err, db.Close()))
	content := readFile(t, path)
	binary.NativeEndian.PutUint64(content[int(root)*os.Getpagesize()+24:], root)
	must(t, os.WriteFile(path, content, 0o600))
	return content
}

func TestCycleCausesNoCrashLoop(t *testing.T) {
	if dir := os.Getenv(childDirVariable); dir != "" {
		debug.SetMaxStack(1 << 20) // the usual 1 GB takes seconds to fill
		s := open(t, dir)
		_, err := readCache(s)
		fmt.Println(err)
		fmt.Println(s.CacheResets())
		return
	}
	afterCrashes := func(file, bucket string, crashes int) (dir string, content []byte) {
		dir = t.TempDir()
		s := open(t, dir)
		fill(t, s)
		fillCache(t, s)
		must(t, s.Close())
		content = withCycle(t, filepath.Join(dir, file), bucket)
		for range crashes {
			if output, _ := child(t, dir).CombinedOutput(); !bytes.Contains(output, []byte("stack overflow")) {
				t.Fatalf("a cycle in %s did not overflow the stack:\n%.600s", bucket, output)
			}
		}
		return dir, content
	}

	dir, content := afterCrashes(nodeFile, skillsBucket, 1)
	for range 2 {
		_, err := Open(dir)
		wantError(t, err, ErrDamaged, "loop")
		wantEqual(t, "file", readFile(t, filepath.Join(dir, nodeFile)), content)
	}
	for bucket, crashes := range map[string]int{pagesBucket: 1, descriptorsBucket: 2} {
		dir, _ := afterCrashes(cacheFile, bucket, crashes)
		wantCache(t, open(t, dir), cacheModel{}, 1)
	}
}

func setFormat(t *testing.T, path, format string) {
	t.Helper()
	db, err := bolt.Open(path, 0o600, nil)
	must(t, err)
	err = db.Update(func(tx *bolt.Tx) error { return tx.Bucket([]byte(metaBucket)).Put([]byte(formatKey), []byte(format)) })
	must(t, errors.Join(err, db.Close()))
}

func TestNewerFormat(t *testing.T) {
	dir := t.TempDir()
	path, s := filepath.Join(dir, nodeFile), open(t, dir)
	fillCache(t, s)
	must(t, s.Close())
	setFormat(t, path, "2")
	setFormat(t, filepath.Join(dir, cacheFile), "2")
	before := readFile(t, path)

	_, err := Open(dir)
	wantError(t, err, ErrNewerFormat, path, "format 2", "upgrade")
	wantEqual(t, "file", readFile(t, path), before)

	setFormat(t, path, "1")
	wantCache(t, open(t, dir), cacheModel{}, 1)
}

func TestDamagedCacheIsSetAside(t *testing.T) {
	dir := t.TempDir()
	path, s := filepath.Join(dir, cacheFile), open(t, dir)
	own, want := fill(t, s), fillCache(t, s)
	must(t, s.Close())

	for name, content := range damaged(readFile(t, path)) {
		t.Run(name, func(t *testing.T) {
			must(t, os.WriteFile(path, content, 0o600))
			s := open(t, dir)
			got, err := readCache(s)
			resets, _ := s.CacheResets()
			if resets == 0 {
				must(t, err)
				wantEqual(t, "cache", got, want)
				return
			}
			if err != nil {
				wantError(t, err, ErrCacheReset)
			}
			wantEqual(t, "the file set aside", readFile(t, path+".damaged"), content)
			wantCache(t, s, cacheModel{}, 1)
			wantCache(t, s, fillCache(t, s), 1)
			wantEqual(t, "user data", readUserData(t, s), own)
		})
	}
}

// harms are what can befall a file that is open and mapped.
func harms(t *testing.T) map[string]func(*os.File, int64) error {
	if runtime.GOOS == "windows" {
		testkit.Missing(t, "Windows does not let a mapped file be cut short")
	}
	header := int64(2 * os.Getpagesize())
	return map[string]func(*os.File, int64) error{
		"emptied":   func(f *os.File, _ int64) error { return f.Truncate(0) },
		"cut short": func(f *os.File, _ int64) error { return f.Truncate(header) },
		"zeroed":    func(f *os.File, size int64) error { _, err := f.WriteAt(make([]byte, size), 0); return err },
		"zeroed after the header": func(f *os.File, size int64) error {
			_, err := f.WriteAt(make([]byte, size-header), header)
			return err
		},
	}
}

func harmFile(t *testing.T, path string, harm func(*os.File, int64) error) {
	t.Helper()
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	must(t, errors.Join(harm(f, int64(len(readFile(t, path)))), f.Close()))
}

func TestCacheDamagedWhileOpen(t *testing.T) {
	calls := map[string]func(*Store) error{
		"load":  func(s *Store) error { return s.LoadCache(func(Publisher) error { return nil }) },
		"read":  func(s *Store) error { _, err := s.Descriptor("b", [32]byte{}); return err },
		"write": func(s *Store) error { return s.UpdateCache([]CacheUpdate{{Publisher: "b", Forget: true}}) },
	}
	for how, harm := range harms(t) {
		for name, call := range calls {
			t.Run(how+"/"+name, func(t *testing.T) {
				dir := t.TempDir()
				s := open(t, dir)
				fillCache(t, s)
				harmFile(t, filepath.Join(dir, cacheFile), harm)

				errs := make([]error, 4)
				var callers sync.WaitGroup
				for i := range errs {
					callers.Go(func() { errs[i] = call(s) })
				}
				callers.Wait()
				wantError(t, errors.Join(errs...), ErrCacheReset)
				wantCache(t, s, fillCache(t, s), 1)
			})
		}
	}
}

func TestNodeDBDamagedWhileOpen(t *testing.T) {
	for how, harm := range harms(t) {
		t.Run(how, func(t *testing.T) {
			dir := t.TempDir()
			s := open(t, dir)
			fill(t, s)
			harmFile(t, filepath.Join(dir, nodeFile), harm)
			wantError(t, s.PutSkills(Skill{ID: "a"}), ErrDamaged)
			_, err := s.Skills()
			wantError(t, err, ErrDamaged)
			wantError(t, s.Backup(new(bytes.Buffer)), ErrDamaged)
		})
	}
}

// Left to itself, bbolt answers from the transaction before.
func TestMetaPageZeroedWhileOpenUndoesNothing(t *testing.T) {
	for page := range 2 {
		dir := t.TempDir()
		s := open(t, dir)
		want := fill(t, s)
		harmFile(t, filepath.Join(dir, nodeFile), func(f *os.File, _ int64) error {
			_, err := f.WriteAt(make([]byte, os.Getpagesize()), int64(page*os.Getpagesize()))
			return err
		})
		wantEqual(t, "user data", readUserData(t, s), want)
		if err := s.DeleteToken("ci"); err == nil {
			want.Tokens = nil
		} else {
			wantError(t, err, ErrDamaged)
		}
		must(t, s.Close())
		wantEqual(t, "user data after a restart", readUserData(t, open(t, dir)), want)
	}
}
