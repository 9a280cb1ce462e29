//go:build netns && linux

package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
)

// publicIP returns an address that libp2p takes for public, from a block that is assigned to nobody.
func publicIP(n int) string { return fmt.Sprintf("192.0.0.%d", 100+n) }

func privateIP(n int) string { return fmt.Sprintf("192.168.77.%d", n) }

// host is a network namespace. It is only ever linked to others of its test, so no packet leaves them.
type host struct {
	t    *testing.T
	name string
	ip   string // on eth0
}

// newHost returns a host that has only loopback. It skips the test where there can be none.
func newHost(t *testing.T) *host {
	t.Helper()
	for _, tool := range []string{"ip", "nft"} {
		if _, err := exec.LookPath(tool); err != nil {
			testkit.Missing(t, "needs iproute2 and nftables: %v", err)
		}
	}
	if os.Geteuid() != 0 {
		testkit.Missing(t, "needs root, for network namespaces")
	}
	h := &host{t: t, name: "skillnode-" + rand.Text()[:10]}
	if output, err := exec.Command("ip", "netns", "add", h.name).CombinedOutput(); err != nil {
		testkit.Missing(t, "needs the right to make network namespaces: %v: %s", err, output)
	}
	t.Cleanup(func() {
		if output, err := exec.Command("ip", "netns", "delete", h.name).CombinedOutput(); err != nil {
			t.Errorf("delete the namespace %s: %v: %s", h.name, err, output)
		}
	})
	h.configure("link set lo up")
	return h
}

func (h *host) run(input string, words ...string) string {
	h.t.Helper()
	cmd := exec.Command("ip", append([]string{"netns", "exec", h.name}, words...)...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		h.t.Fatalf("%s: %v\n%s\n%s", cmd, err, input, output)
	}
	return string(output)
}

// configure runs commands of ip.
func (h *host) configure(commands ...string) {
	h.t.Helper()
	h.run(strings.Join(commands, "\n")+"\n", "ip", "-batch", "-")
}

// filter replaces the rules for incoming packets. With none, all pass.
func (h *host) filter(rules ...string) {
	h.t.Helper()
	h.run(fmt.Sprintf("flush ruleset\ntable inet faults {\nchain in {\ntype filter hook input priority 0\n%s\n}\n}\n", strings.Join(rules, "\n")), "nft", "-f", "-")
}

// inside calls do on a thread that is in the namespace. Sockets that it opens stay there.
func (h *host) inside(do func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return err
	}
	defer home.Close()
	target, err := os.Open("/run/netns/" + h.name)
	if err != nil {
		return err
	}
	defer target.Close()
	if err := unix.Setns(int(target.Fd()), unix.CLONE_NEWNET); err != nil {
		return err
	}
	return errors.Join(do(), unix.Setns(int(home.Fd()), unix.CLONE_NEWNET))
}

// dial takes only IP addresses, which Go dials on the caller's own thread.
func (h *host) dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = h.inside(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

func (h *host) program() testproc.Program {
	p := skillnode
	p.Wrapper, p.Dial = []string{"ip", "netns", "exec", h.name}, h.dial
	return p
}

// launch starts a node on the usual port of every interface, over TCP and, unless it has a network key, QUIC.
func (h *host) launch(args ...string) *testproc.Node {
	h.t.Helper()
	if slices.Contains(args, "--light") {
		return h.program().Launch(h.t, args...)
	}
	args = append(args, "--listen", "/ip4/0.0.0.0/tcp/7471")
	if !slices.Contains(args, "--network-key") {
		args = append(args, "--listen", "/ip4/0.0.0.0/udp/7471/quic-v1")
	}
	return h.program().Launch(h.t, args...)
}

func (h *host) serve(args ...string) *testproc.Node {
	h.t.Helper()
	n := h.launch(args...)
	n.AwaitUp()
	return n
}

// addrOf returns where other hosts join the node that runs on h.
func (h *host) addrOf(n *testproc.Node) string {
	return fmt.Sprintf("/ip4/%s/tcp/7471/p2p/%s", h.ip, n.PeerID)
}

// link is an Ethernet switch, in a namespace of its own.
type link struct {
	*host
	ports int
}

func newLink(t *testing.T) *link {
	t.Helper()
	l := &link{host: newHost(t)}
	l.configure("link add switch up type bridge mcast_snooping 0")
	return l
}

// plug gives h a device on the link.
func (l *link) plug(h *host, device, ip string) {
	l.t.Helper()
	l.ports++
	l.configure(fmt.Sprintf("link add port%d up master switch type veth peer name %s netns %s", l.ports, device, h.name))
	// Without segmentation offload, a packet that a rule drops is one packet on the wire.
	h.configure(fmt.Sprintf("address add %s/24 dev %s", ip, device), fmt.Sprintf("link set %s gso_max_segs 1 up", device))
}

// add returns a new host on the link.
func (l *link) add(ip string) *host {
	l.t.Helper()
	h := newHost(l.t)
	h.ip = ip
	l.plug(h, "eth0", ip)
	return h
}

// natKind is how a NAT chooses the port that a packet leaves from, as an nftables statement.
type natKind string

const (
	randomPorts natKind = "masquerade random"
	samePorts   natKind = "masquerade" // so a hole can be punched
)

// office is officeBehind a NAT with random ports.
func (l *link) office(ip string, size int, forwards ...string) []*host {
	l.t.Helper()
	return l.officeBehind(randomPorts, ip, size, forwards...)
}

// officeBehind returns hosts behind a new NAT, which has one address on the link and lets in only replies
// and what forwards, as nftables rules, direct. Every office uses the same private addresses.
func (l *link) officeBehind(nat natKind, ip string, size int, forwards ...string) (hosts []*host) {
	l.t.Helper()
	router, lan := l.add(ip), newLink(l.t)
	lan.plug(router, "lan0", privateIP(1))
	must(l.t, router.inside(func() error { return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0) }))
	router.run(fmt.Sprintf(`table ip nat {
		chain out { type nat hook postrouting priority srcnat; oifname eth0 %s; }
		chain in { type filter hook input priority 0; iifname eth0 drop; }
		chain through { type filter hook forward priority 0; ct status dnat accept; iifname eth0 ct state new drop; }
		chain forwards {
			type nat hook prerouting priority dstnat
			%s
		}
	}
`, nat, strings.Join(forwards, "\n")), "nft", "-f", "-")
	for i := range size {
		h := lan.add(privateIP(2 + i))
		h.configure("route add default via " + privateIP(1))
		hosts = append(hosts, h)
	}
	return hosts
}
