package node_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
	"go.uber.org/goleak"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
)

// openFiles counts the process's file descriptors, or returns 0 where it cannot.
func openFiles() int {
	entries, _ := os.ReadDir("/proc/self/fd")
	return len(entries)
}

func leavesNothing(t *testing.T, run func()) {
	t.Helper()
	goroutines, files := goleak.IgnoreCurrent(), openFiles()
	run()
	testkit.Eventually(t, func() error { return goleak.Find(goroutines) })
	if left := openFiles() - files; left > 0 {
		t.Errorf("%d files are still open", left)
	}
}

func TestCloseAndFailedStartLeaveNothing(t *testing.T) {
	occupant, err := manet.Listen(ma.StringCast(testnet.Loopback))
	must(t, err)
	defer occupant.Close()
	busy, stranger := occupant.Multiaddr().String(), testnet.NewAuthor(t).Tree().Head.Version.Publisher.String()
	everything := func() node.Config {
		return node.Config{
			DataDir: t.TempDir(), SkillsDir: t.TempDir(), ShareWith: []string{stranger}, VerifyOrigins: new(true),
			Listen: []string{testnet.Loopback, "/ip4/127.0.0.1/udp/0/quic-v1"},
		}
	}
	leavesNothing(t, func() {
		a := testnet.Start(t, everything())
		b := testnet.Start(t, everything(), a)
		testnet.PublishIDs(t, a, "a")
		testnet.AwaitAll(t, []*node.Node{a, b}, "a")
		_, err := b.Watch(t.Context(), node.Query{})
		must(t, err)
		b.WarmSearch()
		must(t, errors.Join(a.Close(), b.Close(), b.Close()))
	})
	for field, spoil := range map[string]func(*node.Config){
		"Listen":       func(cfg *node.Config) { cfg.Listen = append(cfg.Listen, busy) },
		"SkillsDir":    func(cfg *node.Config) { cfg.SkillsDir = filepath.Join(cfg.SkillsDir, "missing") },
		"IdentityFile": func(cfg *node.Config) { cfg.IdentityFile = filepath.Join(cfg.DataDir, "missing") },
	} {
		leavesNothing(t, func() {
			cfg := everything()
			spoil(&cfg)
			wantConfigError(t, cfg, field)
			testnet.Close(t, testnet.Start(t, node.Config{DataDir: cfg.DataDir}))
		})
	}
}

func wantConfigError(t *testing.T, cfg node.Config, field string) {
	t.Helper()
	n, err := node.Start(cfg)
	if err == nil {
		testnet.Close(t, n)
	}
	if wrong, ok := errors.AsType[*node.ConfigError](err); !ok || wrong.Field != field {
		t.Errorf("error is %v, want one about %s", err, field)
	}
}

func TestSettingsThatCannotWorkAreNamed(t *testing.T) {
	dir := t.TempDir()
	id := testnet.Start(t, node.Config{DataDir: dir}).PeerID()
	for _, test := range []struct {
		field string
		cfg   node.Config
	}{
		{"DataDir", node.Config{DataDir: dir}},
		{"Peers", node.Config{Peers: []string{"/ip4/127.0.0.1/tcp/7471"}}},
		{"Peers", node.Config{Peers: []string{"127.0.0.1:7471"}}},
		{"Peers", node.Config{Peers: []string{"/p2p/" + id}}},
		{"Listen", node.Config{Listen: []string{"/ip4/127.0.0.1/udp/0"}}},
		{"Listen", node.Config{Listen: []string{"/ip4/127.0.0.1/udp/0/quic-v1"}, NetworkKey: node.NewNetworkKey()}},
		{"Announce", node.Config{Announce: []string{"/ip4/0.0.0.0/tcp/7471"}}},
		{"NetworkKey", node.Config{NetworkKey: []byte{}}},
		{"TTL", node.Config{TTL: time.Second}},
		{"Edition", node.Config{Edition: "2.0"}},
		{"PublicURL", node.Config{PublicURL: "example.com"}},
		{"PublicURL", node.Config{PublicURL: "https://user:secret@example.com"}},
		{"ShareWith", node.Config{ShareWith: []string{"somebody"}}},
		{"BlockPublishers", node.Config{AllowPublishers: []string{id}, BlockPublishers: []string{id}}},
		{"Mirrors", node.Config{Mirrors: []string{"ftp://example.com"}}},
		{"MDNS", node.Config{MDNS: true}},
		{"Client", node.Config{Client: true, SkillsDir: dir}},
		{"AllowPublishers", node.Config{Light: true, AllowPublishers: slices.Repeat([]string{id}, 10_000)}},
	} {
		wantConfigError(t, test.cfg, test.field)
	}
}

func TestNetworkKeyAsWindowsSavesIt(t *testing.T) {
	key := node.NewNetworkKey()
	a := testnet.Start(t, node.Config{NetworkKey: key})
	testnet.PublishIDs(t, a, "inside")
	b := testnet.Start(t, node.Config{NetworkKey: []byte("\ufeff" + strings.ReplaceAll(string(key), "\n", "\r\n"))}, a)
	testnet.AwaitAll(t, []*node.Node{b}, "inside")
}

func TestTheCallersHostLivesOn(t *testing.T) {
	h, err := libp2p.New(libp2p.ListenAddrStrings(testnet.Loopback), libp2p.DisableMetrics())
	must(t, err)
	defer h.Close()
	other := testnet.Start(t, node.Config{})
	for _, id := range []string{"first", "second"} {
		n := testnet.Start(t, node.Config{Host: h}, other)
		testnet.PublishIDs(t, n, id)
		testnet.AwaitAll(t, []*node.Node{n, other}, id)
		testnet.Close(t, n)
		if protocols := h.Mux().Protocols(); slices.Contains(protocols, dht.SyncProtocol) || slices.Contains(protocols, dht.KademliaProtocol) {
			t.Fatalf("the host still speaks %v", protocols)
		}
	}
}

func FuzzConfig(f *testing.F) {
	f.Add("/dns4/localhost/tcp/1/p2p/12D3KooWK99VoVxNE7XzyBwXEzW7xhK7Gpv85r9F3V3fyKSUKPH5", "https://example.com/a", node.NewNetworkKey())
	f.Fuzz(func(t *testing.T, addr, url string, key []byte) {
		// The TTL is checked last and is wrong, so that everything is parsed and nothing starts.
		wantSomeError := func(cfg node.Config) {
			cfg.TTL = time.Millisecond
			_, err := node.Start(cfg)
			if _, ok := errors.AsType[*node.ConfigError](err); !ok {
				t.Fatalf("error is %v", err)
			}
		}
		addrs := []string{addr}
		wantSomeError(node.Config{Peers: addrs, Listen: addrs, Announce: addrs, ShareWith: addrs, PublicURL: url, NetworkKey: key})
	})
}
