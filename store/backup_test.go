package store

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"
)

func backupOf(t failer, s *Store) []byte {
	t.Helper()
	var archive bytes.Buffer
	must(t, s.Backup(&archive))
	return archive.Bytes()
}

func TestBackupIsOfOneMomentAndBlocksNoWrite(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	want := fill(t, s)
	key, token := createSecrets(t, dir)

	r, w := io.Pipe()
	go func() { w.CloseWithError(s.Backup(w)) }()
	start := make([]byte, 1)
	_, err := io.ReadFull(r, start)
	must(t, err)
	// Growing the memory map waits for every open transaction.
	must(t, s.PutSkills(Skill{ID: "later", Document: make([]byte, 4<<20)}))
	rest, err := io.ReadAll(r)
	must(t, err)

	restored := filepath.Join(t.TempDir(), "restored")
	must(t, Restore(restored, bytes.NewReader(append(start, rest...))))
	wantEqual(t, "files", names(t, restored), []string{identityFile, lockFile, nodeFile, tokenFile})
	gotKey, gotToken := createSecrets(t, restored)
	wantEqual(t, "secrets", []any{gotKey, gotToken}, []any{key, token})
	s = open(t, restored)
	wantEqual(t, "user data", readUserData(t, s), want)

	must(t, s.DeleteToken("ci"))
	must(t, s.Close())
	want.Tokens = nil
	wantEqual(t, "user data after a write", readUserData(t, open(t, restored)), want)
}

func TestBackupHoldsNothingThatWasDeleted(t *testing.T) {
	s := open(t, t.TempDir())
	var skills []Skill
	var ids []string
	for i := range 200 {
		ids = append(ids, fmt.Sprint("withdrawn-", i))
		skills = append(skills, Skill{ID: ids[i], Document: bytes.Repeat([]byte("private text "), 200)})
	}
	must(t, errors.Join(s.PutSkills(skills...), s.PutToken(Token{Name: "revoked"}), s.DeleteSkills(ids...), s.DeleteToken("revoked")))

	archive := backupOf(t, s)
	for _, text := range []string{"private text", "withdrawn-", "revoked"} {
		if bytes.Contains(archive, []byte(text)) {
			t.Errorf("the backup holds %q", text)
		}
	}
	if limit := 16 * os.Getpagesize(); len(archive) > limit {
		t.Errorf("the backup takes %d bytes, want at most %d", len(archive), limit)
	}
}

func TestUnknownBucketIsKept(t *testing.T) {
	dir, restored := t.TempDir(), t.TempDir()
	must(t, open(t, dir).Close())
	db, err := bolt.Open(filepath.Join(dir, nodeFile), 0o600, nil)
	must(t, err)
	err = db.Update(func(tx *bolt.Tx) error {
		b, err := tx.CreateBucket([]byte("later"))
		must(t, err)
		return errors.Join(b.Put([]byte("key"), []byte("value")), b.SetSequence(7))
	})
	must(t, errors.Join(err, db.Close()))

	must(t, Restore(restored, bytes.NewReader(backupOf(t, open(t, dir)))))
	must(t, open(t, restored).node.view(func(tx *bolt.Tx) error {
		b := tx.Bucket([]byte("later"))
		wantEqual(t, "bucket", []any{string(b.Get([]byte("key"))), b.Sequence()}, []any{"value", uint64(7)})
		return nil
	}))
}

func TestRestoreKeepsAnExistingNode(t *testing.T) {
	dir := t.TempDir()
	archive := backupOf(t, open(t, dir))
	wantError(t, Restore(dir, bytes.NewReader(archive)), ErrInUse)
	for _, name := range backedUp() {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, name), []byte("mine"), 0o600))
		wantError(t, Restore(dir, bytes.NewReader(archive)), fs.ErrExist, name)
		wantEqual(t, name, readFile(t, filepath.Join(dir, name)), []byte("mine"))
	}
}

// packed returns a tar of one file, as a person would make it, followed by rest.
func packed(t failer, header tar.Header, content, rest []byte) []byte {
	t.Helper()
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	header.Size = int64(len(content))
	must(t, w.WriteHeader(&header))
	_, err := w.Write(content)
	must(t, err)
	must(t, w.Flush())
	return append(archive.Bytes(), rest...)
}

func TestRestoreRefusesBadArchives(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	bare := backupOf(t, s)
	_, token := createSecrets(t, dir)
	whole, db := backupOf(t, s), readFile(t, filepath.Join(dir, nodeFile))

	bad := map[string][]byte{
		"not a tar":     []byte("hello"),
		"changed token": bytes.Replace(whole, []byte(token), bytes.ToLower([]byte(token)), 1),
		"outside":       packed(t, tar.Header{Name: "../token"}, []byte("x"), bare),
		"other file":    packed(t, tar.Header{Name: cacheFile}, db, bare),
		"link":          packed(t, tar.Header{Name: tokenFile, Typeflag: tar.TypeSymlink, Linkname: "../x"}, nil, bare),
		"twice":         packed(t, tar.Header{Name: nodeFile}, db, bare),
		"empty token":   packed(t, tar.Header{Name: tokenFile}, nil, bare),
		"bad key":       packed(t, tar.Header{Name: identityFile}, []byte("x"), bare),
		"bad database":  packed(t, tar.Header{Name: nodeFile}, db[:len(db)/2], nil),
	}
	for size := 0; size < len(whole)-1024; size += 512 {
		bad[fmt.Sprint("cut at ", size)] = whole[:size]
	}
	for name, archive := range bad {
		t.Run(name, func(t *testing.T) {
			parent := t.TempDir()
			dir := filepath.Join(parent, "data")
			wantError(t, Restore(dir, bytes.NewReader(archive)), ErrDamaged)
			wantEqual(t, "files", append(names(t, parent), names(t, dir)...), []string{"data", lockFile})
			must(t, Restore(dir, bytes.NewReader(whole)))
		})
	}
}
