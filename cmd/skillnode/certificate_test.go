package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

// selfSign writes a new key, and a certificate for that name alone.
func selfSign(name, certFile, keyFile string) error {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	return errors.Join(certErr, keyErr,
		os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}

func TestHalfRenewedCertificateKeepsTheLastPair(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		dir := t.TempDir()
		certFile, keyFile, newKey := filepath.Join(dir, "cert"), filepath.Join(dir, "key"), filepath.Join(dir, "new")
		var logs strings.Builder
		signErr := selfSign("old", certFile, keyFile)
		c, err := loadCertificate(certFile, keyFile, slog.New(slog.NewTextHandler(&logs, nil)))
		expect := func(step error, want string) {
			t.Helper()
			time.Sleep(certificateRecheck)
			pair, err := c.get(nil)
			if err = errors.Join(step, err); err != nil {
				t.Fatal(err)
			}
			if got := pair.Leaf.Subject.CommonName; got != want {
				t.Fatalf("it serves %q, want %q", got, want)
			}
		}
		expect(errors.Join(signErr, err), "old")
		expect(selfSign("new", certFile, newKey), "old")
		expect(os.Remove(keyFile), "old")
		expect(os.Rename(newKey, keyFile), "new")
		if n := strings.Count(logs.String(), "level=WARN"); n != 1 {
			t.Errorf("it warned %d times:\n%s", n, &logs)
		}
	})
}
