//go:build netns && linux

package e2e

import (
	"fmt"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
)

// tunnel gives h a device whose packets are read from and written to the file.
func (h *host) tunnel(ip string) *os.File {
	h.t.Helper()
	if _, err := os.Stat("/dev/net/tun"); err != nil {
		testkit.Missing(h.t, "needs TUN devices: %v", err)
	}
	var fd int
	must(h.t, h.inside(func() error {
		request, err := unix.NewIfreq("eth0")
		if err != nil {
			return err
		}
		request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
		if fd, err = unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err != nil {
			return err
		}
		return unix.IoctlIfreq(fd, unix.TUNSETIFF, request)
	}))
	device := os.NewFile(uintptr(fd), "eth0")
	h.t.Cleanup(func() { device.Close() })
	h.ip = ip
	h.configure("address add "+ip+"/24 dev eth0", "link set eth0 up")
	return device
}

// relay passes packets on after a delay, until from is closed. Not every kernel has netem.
func relay(from, to *os.File, delay time.Duration) {
	type packet struct {
		bytes []byte
		due   time.Time
	}
	inFlight := make(chan packet, 4096)
	defer close(inFlight)
	go func() {
		for p := range inFlight {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.bytes) // a lost packet, once the test is over
		}
	}()
	for {
		buffer := make([]byte, 1500)
		size, err := from.Read(buffer)
		if err != nil {
			return
		}
		inFlight <- packet{buffer[:size], time.Now().Add(delay)}
	}
}

func TestNetnsDelay(t *testing.T) {
	t.Parallel()
	const delay = 200 * time.Millisecond // each way
	here, there := newHost(t), newHost(t)
	near, far := here.tunnel(privateIP(1)), there.tunnel(privateIP(2))
	go relay(near, far, delay)
	go relay(far, near, delay)

	checkConvergence(t, []*host{here, there})

	start := time.Now()
	conn, err := here.dial(t.Context(), "tcp", there.ip+":7471")
	must(t, err)
	conn.Close()
	if took := time.Since(start); took < 2*delay {
		t.Errorf("the link is not slow: a round trip took %v", took)
	}
}

// checkConvergence runs a node on each host, and waits for them to agree before and after a change on each.
func checkConvergence(t *testing.T, hosts []*host) {
	const skillsEach = 200 // many packets' worth
	var network nodes
	var before, after, flags []string
	for i, h := range hosts {
		var ids []string
		for j := range skillsEach {
			ids = append(ids, fmt.Sprintf("host-%d-skill-%d", i, j))
		}
		n := h.serve(append(flags, "--skills", folderOf(t, ids...))...)
		publish(t, n, fmt.Sprint("old-", i))
		network, flags = append(network, n), []string{"--peer", h.addrOf(n)}
		before, after = append(append(before, ids...), fmt.Sprint("old-", i)), append(append(after, ids...), fmt.Sprint("new-", i))
	}
	testproc.AwaitAll(t, network, before...)
	for i, n := range network {
		withdraw(t, n, fmt.Sprint("old-", i))
		publish(t, n, fmt.Sprint("new-", i))
	}
	testproc.AwaitAll(t, network, after...)
	for i, publisher := range network {
		testkit.Eventually(t, testproc.Each(network, func(n *testproc.Node) error { return serves(t, n, publisher, fmt.Sprint("new-", i)) }))
	}
}
