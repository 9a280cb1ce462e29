package store

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/skill"
)

const (
	maxSecretSize = 64 << 10

	// peerIDLabel starts a line after the PEM block. Any 32 bytes are a valid
	// key, so without it a changed character would silently be another node.
	peerIDLabel = "Peer id: "
)

// IdentityPath returns where a data folder keeps its key.
func IdentityPath(dir string) string { return filepath.Join(dir, identityFile) }

// Identity reads an Ed25519 key, in PKCS#8 PEM or in libp2p's binary form. A
// missing file is made if create is set, and is otherwise [os.ErrNotExist].
func Identity(path string, create bool) (crypto.PrivKey, error) {
	if create && missing(path) {
		if err := createIdentity(path); err != nil {
			return nil, fileError(path, err)
		}
	}
	content, err := readSecret(path)
	if err != nil {
		return nil, err
	}
	key, err := parseIdentity(content)
	if err != nil {
		return nil, fmt.Errorf("%s is %w or not a node's key: %w; restore it from a backup, or move it away to get a new peer id", path, ErrDamaged, err)
	}
	return key, nil
}

func createIdentity(path string) error {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return err
	}
	_, id, err := identityFromSeed(private.Seed())
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	block := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	return createOnce(path, fmt.Appendf(block, "%s%s\n", peerIDLabel, id))
}

func identityFromSeed(seed []byte) (crypto.PrivKey, peer.ID, error) {
	key, err := crypto.UnmarshalEd25519PrivateKey(ed25519.NewKeyFromSeed(seed))
	if err != nil {
		return nil, "", err
	}
	id, err := peer.IDFromPrivateKey(key)
	return key, id, err
}

func parseIdentity(content []byte) (crypto.PrivKey, error) {
	if len(content) == 0 {
		return nil, errors.New("it is empty")
	}
	if key, err := crypto.UnmarshalPrivateKey(content); err == nil {
		return checkBinaryIdentity(key)
	}
	block, rest := pem.Decode(asText(content))
	if block == nil {
		return nil, errors.New(`it has no whole "PRIVATE KEY" block`)
	}
	parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
	private, ok := parsed.(ed25519.PrivateKey)
	if !ok {
		return nil, fmt.Errorf("its %.40q block is not an unencrypted Ed25519 key in PKCS#8", block.Type)
	}
	key, id, err := identityFromSeed(private.Seed())
	if err != nil {
		return nil, err
	}
	if _, stated, found := strings.Cut(string(rest), peerIDLabel); found && !strings.HasPrefix(stated, id.String()) {
		return nil, errors.New("the key does not match the peer id written under it")
	}
	return key, nil
}

func checkBinaryIdentity(key crypto.PrivKey) (crypto.PrivKey, error) {
	raw, err := key.Raw()
	if err != nil || key.Type() != crypto.Ed25519 {
		return nil, fmt.Errorf("it is a key for %s, not Ed25519", key.Type())
	}
	if !bytes.Equal(raw, ed25519.NewKeyFromSeed(raw[:ed25519.SeedSize])) {
		return nil, errors.New("its private and public halves do not match")
	}
	return key, nil
}

// OwnerToken reads the token that makes a caller the owner of the node in dir.
// A missing file is made if create is set, and is otherwise [os.ErrNotExist].
func OwnerToken(dir string, create bool) (string, error) {
	path := filepath.Join(dir, tokenFile)
	if create && missing(path) {
		if err := makeFolder(dir); err != nil {
			return "", err
		}
		if err := createOnce(path, []byte(rand.Text()+"\n")); err != nil {
			return "", fileError(path, err)
		}
	}
	content, err := readSecret(path)
	if err != nil {
		return "", err
	}
	token, err := parseToken(content)
	if err != nil {
		return "", fmt.Errorf("%s is %w: %w; delete it and restart the node to get a new owner token", path, ErrDamaged, err)
	}
	return token, nil
}

func parseToken(content []byte) (string, error) {
	token := string(bytes.TrimSpace(asText(content)))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New("it must hold one word of printable ASCII")
	}
	return token, nil
}

// asText undoes an editor's choice of encoding. What is not text becomes nothing.
func asText(content []byte) []byte {
	text, _ := skill.Text(content)
	return text
}

func readSecret(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxSecretSize+1))
	if len(content) > maxSecretSize {
		return nil, fmt.Errorf("%s is %w or the wrong file: a key or token has at most %d KiB", path, ErrDamaged, maxSecretSize>>10)
	}
	return content, err
}
