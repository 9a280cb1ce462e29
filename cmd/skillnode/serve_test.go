package main

import (
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/node"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

// What serve does on all interfaces is checked here, since tests listen on loopback only.

func TestDefaultListen(t *testing.T) {
	for _, c := range []struct {
		cfg  node.Config
		ipv6 bool
		want string
	}{
		{node.Config{}, false, "/ip4/0.0.0.0/tcp/7471 /ip4/0.0.0.0/udp/7471/quic-v1"},
		{node.Config{}, true, "/ip4/0.0.0.0/tcp/7471 /ip4/0.0.0.0/udp/7471/quic-v1 /ip6/::/tcp/7471 /ip6/::/udp/7471/quic-v1"},
		{node.Config{LoopbackOnly: true}, false, "/ip4/127.0.0.1/tcp/7471 /ip4/127.0.0.1/udp/7471/quic-v1"},
		{node.Config{NetworkKey: node.NewNetworkKey()}, true, "/ip4/0.0.0.0/tcp/7471 /ip6/::/tcp/7471"},
	} {
		if got := strings.Join(defaultListen(c.cfg, c.ipv6), " "); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestLocalAddr(t *testing.T) {
	for bound, want := range map[string]string{
		"0.0.0.0:1": "127.0.0.1:1", "[::]:1": "127.0.0.1:1", "[::ffff:10.0.0.5]:1": "10.0.0.5:1", "[::1]:1": "[::1]:1",
	} {
		if got := localAddr(netip.MustParseAddrPort(bound)); got.String() != want {
			t.Errorf("%s: got %s, want %s", bound, got, want)
		}
	}
}

func TestExposedAddresses(t *testing.T) {
	for bound, want := range map[string]bool{"127.0.0.1": false, "::ffff:127.0.0.1": false, "::1": false, "0.0.0.0": true, "::": true, "10.0.0.5": true} {
		if got := new(serveOptions).exposed(netip.MustParseAddr(bound)); got != want {
			t.Errorf("%s: got %v", bound, got)
		}
	}
}

func TestJoinCommands(t *testing.T) {
	if runtime.GOOS == "windows" {
		testkit.Missing(t, "the quoting is a POSIX shell's")
	}
	b := banner{dataDir: "/srv/node", networkKey: "/etc/the fleet's.key", Addrs: byReach([]string{
		"/ip6/::1/tcp/7471", "/ip4/127.0.0.1/udp/7471/quic-v1", "/ip4/127.0.0.1/tcp/7471",
		"/ip6/fd00::5/tcp/7471", "/ip4/10.0.0.5/udp/7471/quic-v1", "/ip4/10.0.0.5/tcp/7471",
	})}
	const key = ` --network-key '/etc/the fleet'\''s.key'`
	for _, want := range []string{
		"  skillnode serve --peer /ip4/10.0.0.5/tcp/7471" + key,
		"  skillnode serve --peer /ip4/127.0.0.1/tcp/7471" + key + " --data /srv/node-2 --http 127.0.0.1:0 --listen /ip4/0.0.0.0/tcp/0",
	} {
		if lines := b.lines(); !slices.Contains(lines, want) {
			t.Errorf("no line %q in:\n%s", want, strings.Join(lines, "\n"))
		}
	}
}
