package store

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/libp2p/go-libp2p/core/crypto"
)

func FuzzRecords(f *testing.F) {
	f.Add(encodeSkill(Skill{Document: []byte("{}")}))
	f.Add(seal([]byte("key"), []byte("payload")))
	f.Add([]byte(`{"addrs":["/ip4/127.0.0.1/tcp/1"],"seen_at":"2026-01-02T03:04:05Z"}`))
	f.Add([]byte(`{"publish":true,"prefix":"a.","created_at":"2026-01-02T03:04:05+01:00"}`))
	f.Fuzz(func(t *testing.T, b []byte) {
		if payload, err := unseal([]byte("key"), b); err == nil {
			wantEqual(t, "sealed again", seal([]byte("key"), payload), b)
		}
		if skill, err := decodeSkill("id", b); err == nil {
			wantEqual(t, "encoded again", encodeSkill(skill), b)
		}
		checkStable(t, b, decodeToken, encodeToken)
		checkStable(t, b, decodePeer, encodePeer)
	})
}

// checkStable checks that a record, once written by us, is written the same after it is read.
func checkStable[T any](t *testing.T, b []byte, decode func(string, []byte) (T, error), encode func(T) ([]byte, error)) {
	record, err := decode("key", b)
	if err != nil {
		return
	}
	first, err := encode(record)
	if err != nil {
		return // a year that has no place in UTC
	}
	record, err = decode("key", first)
	must(t, err)
	second, err := encode(record)
	must(t, err)
	wantEqual(t, "encoded again", second, first)
}

func FuzzSecrets(f *testing.F) {
	dir := f.TempDir()
	key, token := createSecrets(f, dir)
	binary, err := crypto.MarshalPrivateKey(key)
	must(f, err)
	f.Add(binary)
	f.Add([]byte(token))
	f.Add(readFile(f, IdentityPath(dir)))
	f.Fuzz(func(t *testing.T, content []byte) {
		if token, err := parseToken(content); err == nil && token == "" {
			t.Error("accepted an empty token")
		}
		if key, err := parseIdentity(content); err == nil {
			signature, err := key.Sign(content)
			must(t, err)
			if ok, err := key.GetPublic().Verify(content, signature); !ok {
				t.Errorf("accepted a key that cannot sign: %v", err)
			}
		}
	})
}

// Whatever Restore accepts makes a folder that works.
func checkRestore(t *testing.T, archive []byte) {
	dir := t.TempDir()
	if err := Restore(dir, bytes.NewReader(archive)); err != nil {
		wantEqual(t, "files", names(t, dir), []string{lockFile})
		return
	}
	createSecrets(t, dir)
	s := open(t, dir)
	must(t, errors.Join(s.PutSkills(readUserData(t, s).Skills...), s.SetPeers(nil)))
}

func FuzzRestore(f *testing.F) {
	dir := f.TempDir()
	createSecrets(f, dir)
	f.Add(backupOf(f, open(f, dir)))
	f.Add(packed(f, tar.Header{Name: tokenFile}, []byte("token"), nil))
	f.Fuzz(checkRestore)
}

// FuzzRestorePatched reaches the checks of node.db, which the archive's own checksums hide from FuzzRestore.
func FuzzRestorePatched(f *testing.F) {
	dir := f.TempDir()
	fill(f, open(f, dir))
	db := readFile(f, filepath.Join(dir, nodeFile))
	for page := range len(db) / os.Getpagesize() {
		f.Add(uint8(page), uint8(10), []byte{1})
		f.Add(uint8(page), uint8(20), []byte{0}) // in a branch, an empty key
	}
	f.Fuzz(func(t *testing.T, page, offset uint8, patch []byte) {
		// A page's number may close a loop, which ends the process; see TestCycleCausesNoCrashLoop.
		if slices.ContainsFunc(patch, func(b byte) bool { return b > 1 && int(b) < len(db)/os.Getpagesize() }) {
			return
		}
		patched := bytes.Clone(db)
		copy(patched[(int(page)*os.Getpagesize()+int(offset))%len(db):], patch)
		checkRestore(t, packed(t, tar.Header{Name: nodeFile}, patched, nil))
	})
}
