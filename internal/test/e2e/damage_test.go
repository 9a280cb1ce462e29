package e2e

import (
	"bytes"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/skillnode/skillnode/internal/test/testproc"
)

type damage func(t *testing.T, path string)

func rewritten(change func([]byte) []byte) damage {
	return func(t *testing.T, path string) { must(t, os.WriteFile(path, change(readFile(t, path)), 0o600)) }
}

func emptied([]byte) []byte  { return nil }
func zeroed(b []byte) []byte { return make([]byte, len(b)) }
func halved(b []byte) []byte { return b[:len(b)/2] }

// cutShort leaves a database its two meta pages and one more. Half of the file might be only free pages.
func cutShort(b []byte) []byte { return b[:3*os.Getpagesize()] }

// zeroedPages spares the meta pages, so that bbolt opens the file and fails later.
func zeroedPages(b []byte) []byte {
	clear(b[2*os.Getpagesize():])
	return b
}

func newerFormat(t *testing.T, path string) {
	db, err := bolt.Open(path, 0o600, nil)
	must(t, err)
	must(t, db.Update(func(tx *bolt.Tx) error { return tx.Bucket([]byte("meta")).Put([]byte("format"), []byte("999")) }))
	must(t, db.Close())
}

func copyOf(t *testing.T, dir string) string {
	t.Helper()
	to := t.TempDir()
	must(t, os.CopyFS(to, os.DirFS(dir)))
	return to
}

func TestDamagedCacheIsSetAsideAndFilledAgain(t *testing.T) {
	t.Parallel()
	peer := skillnode.Serve(t, "--skills", folderOf(t, "theirs"))
	n := skillnode.Serve(t, "--peer", peer.Addr())
	publish(t, n, "own")
	testproc.AwaitAll(t, nodes{n, peer}, "own", "theirs")
	id := n.PeerID

	for _, harm := range []damage{rewritten(cutShort), rewritten(zeroedPages), rewritten(zeroed), rewritten(emptied)} {
		n.Stop()
		cache := filepath.Join(n.Data, "cache.db")
		harm(t, cache)
		damaged := readFile(t, cache)

		n = n.Again()
		testproc.AwaitAll(t, nodes{n, peer}, "own", "theirs")
		must(t, serves(t, n, peer, "theirs"))
		must(t, n.HasProblem("storage"))
		if n.PeerID != id {
			t.Fatalf("the peer id changed from %s to %s", id, n.PeerID)
		}
		if !bytes.Equal(readFile(t, cache+".damaged"), damaged) {
			t.Error("the damaged cache was not set aside")
		}
	}
}

func TestDamagedUserDataIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	n := skillnode.Serve(t)
	publish(t, n, "precious")
	n.Stop()

	newerKey := func(b []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: "SKILLNODE KEY V2", Bytes: b}) }
	flipped := func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("Does the work"), []byte("Does the worm")) }
	for _, c := range []struct {
		name, file string
		harm       damage
		cause      string
	}{
		{"truncated", "node.db", rewritten(cutShort), "damaged"},
		{"empty", "node.db", rewritten(emptied), "damaged"},
		{"zeroed pages", "node.db", rewritten(zeroedPages), "damaged"},
		{"one byte", "node.db", rewritten(flipped), "damaged"},
		{"newer", "node.db", newerFormat, "newer"},
		{"truncated", "identity.key", rewritten(halved), "damaged"},
		{"empty", "identity.key", rewritten(emptied), "damaged"},
		{"zeroed", "identity.key", rewritten(zeroed), "damaged"},
		{"newer", "identity.key", rewritten(newerKey), "damaged"},
	} {
		t.Run(c.file+" "+c.name, func(t *testing.T) {
			data := copyOf(t, n.Data)
			path := filepath.Join(data, c.file)
			c.harm(t, path)
			before := readFile(t, path)

			result := skillnode.Launch(t, "--data", data).Wait()
			if result.Status != 1 || result.Stdout != "" || strings.Contains(result.Stderr, "panic") {
				t.Errorf("want a refusal, got %+v", result)
			}
			wantMention(t, result.Stderr, path, c.cause)
			if !bytes.Equal(readFile(t, path), before) {
				t.Error("the file was changed")
			}
		})
	}
}

func TestNodeRestoredFromAnOlderBackupStillWins(t *testing.T) {
	t.Parallel()
	// Each returns the node, running again, and a data folder as it was at that moment.
	for name, backUp := range map[string]func(*testing.T, *testproc.Node) (*testproc.Node, string){
		"backup and restore": func(t *testing.T, n *testproc.Node) (*testproc.Node, string) {
			archive, data := filepath.Join(t.TempDir(), "node.tar"), filepath.Join(t.TempDir(), "restored")
			n.Run("backup", archive)
			skillnode.Run(t, "restore", archive, "--data", data)
			return n, data
		},
		"a plain copy": func(t *testing.T, n *testproc.Node) (*testproc.Node, string) {
			n.Stop()
			data := copyOf(t, n.Data)
			return n.Again(), data
		},
	} {
		t.Run(name, func(t *testing.T) {
			peers := chainFrom(t, skillnode.Serve(t), 2)
			n := skillnode.Serve(t, "--peer", peers[0].Addr())
			publish(t, n, "saved")
			token := n.Run("token", "add", "reader")
			testproc.AwaitAll(t, peers, "saved")

			n, older := backUp(t, n)
			withdraw(t, n, "saved")
			publish(t, n, "lost-1", "lost-2", "lost-3")
			testproc.AwaitAll(t, peers, "lost-1", "lost-2", "lost-3")
			n.Kill()

			restored := skillnode.Serve(t, "--data", older, "--peer", peers[0].Addr())
			if restored.PeerID != n.PeerID {
				t.Errorf("the peer id changed from %s to %s", n.PeerID, restored.PeerID)
			}
			publish(t, restored, "next")
			testproc.AwaitAll(t, append(peers, restored), "saved", "next")
			_, err := restored.Client(token).Status(t.Context())
			must(t, err)
			wantNoProblem(t, restored)
		})
	}
}
