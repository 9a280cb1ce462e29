// Package localnode lets a command reach the node that runs on a data folder.
//
// The node leaves a record of its address there, with a secret made for that
// run. A record outlives a node that is killed, and anyone may then take the
// port. So on each new connection, before any request is sent, whatever answers
// must prove that it knows the secret. That also takes the place of checking a
// TLS certificate, which seldom names the loopback address.
package localnode

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/go-json-experiment/json"
)

const (
	recordFile = "bridge.json"

	challengeHeader = "Skillnode-Challenge"
	proofHeader     = "Skillnode-Proof"
	guestHeader     = "Skillnode-Guest"
)

// ErrNotRunning means that no node is running on the data folder.
var ErrNotRunning = errors.New("no node is running")

// Bridge says where a node's bridge is reached from its own host.
type Bridge struct {
	Addr   netip.AddrPort `json:"addr"`
	TLS    bool           `json:"tls"`
	PeerID string         `json:"peer_id"`
}

// URL returns the bridge's base URL.
func (b Bridge) URL() string { return b.scheme() + "://" + b.Addr.String() }

func (b Bridge) scheme() string {
	if b.TLS {
		return "https"
	}
	return "http"
}

type record struct {
	Bridge
	PID    int    `json:"pid"`
	Secret string `json:"secret"`
}

func readRecord(dir string) (record, error) {
	path := filepath.Join(dir, recordFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return record{}, fmt.Errorf("%w on %s", ErrNotRunning, dir)
	} else if err != nil {
		return record{}, err
	}
	r, err := parseRecord(data)
	if err != nil {
		return record{}, fmt.Errorf("%w on %s: %s is damaged", ErrNotRunning, dir, recordFile)
	}
	return r, nil
}

// A recordWatch gives a folder's present record for the price of a stat, since each request asks for it.
type recordWatch struct {
	dir string

	mu     sync.Mutex
	record record
	file   fs.FileInfo // as it was before record was read
}

func (w *recordWatch) present() (record, error) {
	file, statErr := os.Stat(filepath.Join(w.dir, recordFile))
	w.mu.Lock()
	defer w.mu.Unlock()
	if statErr == nil && os.SameFile(file, w.file) && file.ModTime().Equal(w.file.ModTime()) {
		return w.record, nil
	}
	r, err := readRecord(w.dir)
	if err == nil {
		w.record, w.file = r, file
	}
	return r, err
}

func parseRecord(data []byte) (r record, err error) {
	if err = json.Unmarshal(data, &r); err == nil && (r.Secret == "" || !r.Addr.IsValid()) {
		err = errors.New("it lacks the address or the secret")
	}
	return r, err
}

// proof answers a challenge. It covers the caller's address, so that it is of
// no use to someone who passes the challenge on from another connection.
func (r record) proof(challenge, caller string) string { return r.sign("proof", challenge, caller) }

func (r record) guestPass() string { return r.sign("guest") }

func (r record) sign(words ...string) string {
	mac := hmac.New(sha256.New, []byte(r.Secret))
	fmt.Fprintf(mac, "%q", words)
	return hex.EncodeToString(mac.Sum(nil))
}

// processExists is a hint only: ids are reused, and a container has its own.
func (r record) processExists() bool {
	p, err := os.FindProcess(r.PID)
	if err != nil {
		return false
	}
	defer p.Release() //nolint:errcheck // it fails only for a process already released
	return !errors.Is(p.Signal(syscall.Signal(0)), os.ErrProcessDone)
}
