package store

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/libp2p/go-libp2p/core/crypto"
	"golang.org/x/text/encoding/unicode"
)

func createSecrets(t failer, dir string) (crypto.PrivKey, string) {
	t.Helper()
	key, err := Identity(IdentityPath(dir), true)
	must(t, err)
	token, err := OwnerToken(dir, true)
	must(t, err)
	return key, token
}

// asSaved returns text as editors and shells leave it.
func asSaved(t *testing.T, text []byte) map[string][]byte {
	t.Helper()
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)
	must(t, err)
	return map[string][]byte{
		"no last newline": bytes.TrimSpace(text),
		"CRLF":            bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")),
		"BOM":             slices.Concat([]byte("\xef\xbb\xbf"), text),
		"UTF-16":          wide,
	}
}

func TestSecretsAreCreatedOnce(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	_, err := Identity(IdentityPath(dir), false)
	wantError(t, err, fs.ErrNotExist)
	_, err = OwnerToken(dir, false)
	wantError(t, err, fs.ErrNotExist)

	var keys [8]crypto.PrivKey
	var tokens [8]string
	var errs [16]error
	var creators sync.WaitGroup
	for i := range keys {
		creators.Go(func() { keys[i], errs[i] = Identity(IdentityPath(dir), true) })
		creators.Go(func() { tokens[i], errs[8+i] = OwnerToken(dir, true) })
	}
	creators.Wait()
	must(t, errors.Join(errs[:]...))
	key, token := createSecrets(t, dir)
	for i := range keys {
		wantEqual(t, "key", keys[i], key)
		wantEqual(t, "token", tokens[i], token)
	}
	wantEqual(t, "files", names(t, dir), []string{identityFile, tokenFile})
}

func TestIdentityForms(t *testing.T) {
	dir := t.TempDir()
	want, _ := createSecrets(t, dir)
	text := readFile(t, IdentityPath(dir))
	binary, err := crypto.MarshalPrivateKey(want)
	must(t, err)
	good := asSaved(t, text)
	good["binary"] = binary
	good["PEM alone"], _, _ = bytes.Cut(text, []byte(peerIDLabel))
	for name, content := range good {
		path := filepath.Join(dir, name)
		must(t, os.WriteFile(path, content, 0o400))
		got, err := Identity(path, true)
		must(t, err)
		wantEqual(t, name, got, want)
	}

	other, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	otherDER, err := x509.MarshalPKCS8PrivateKey(other)
	must(t, err)
	block, trailer := pem.Decode(text)
	block.Bytes[len(block.Bytes)-1] ^= 1
	binary[10] ^= 1
	for name, content := range map[string][]byte{
		"empty":          {},
		"cut short":      text[:60],
		"zeroed":         make([]byte, len(text)),
		"changed":        append(pem.EncodeToMemory(block), trailer...),
		"changed binary": binary,
		"ECDSA":          pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: otherDER}),
		"huge":           make([]byte, 1<<20),
	} {
		path := filepath.Join(dir, name)
		must(t, os.WriteFile(path, content, 0o600))
		_, err := Identity(path, true)
		wantError(t, err, ErrDamaged, path)
		wantEqual(t, name, readFile(t, path), content)
	}
}

func TestOwnerTokenForms(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, tokenFile)
	for name, content := range asSaved(t, []byte("s3cret\n")) {
		must(t, os.WriteFile(path, content, 0o600))
		token, err := OwnerToken(dir, true)
		must(t, err)
		wantEqual(t, name, token, "s3cret")
	}
	for _, content := range []string{"", "\r\n", "\xef\xbb\xbf", "\x00\x00\x00", "two\nlines"} {
		must(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := OwnerToken(dir, true)
		wantError(t, err, ErrDamaged, path)
	}
}
