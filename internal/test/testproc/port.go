package testproc

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// FreePort returns a loopback TCP port, for an address that must be known before a
// node starts or must outlast a restart. No other test gets it until this one ends.
func FreePort(t testing.TB) int {
	t.Helper()
	// Systems pick their own ports from above this range.
	const first, count = 20000, 12000
	for range 100 {
		port := first + rand.N(count)
		address := fmt.Sprintf("127.0.0.1:%d", port)
		claim, err := net.ListenPacket("udp", address) // other callers, in any process, respect it
		if err != nil {
			continue
		}
		t.Cleanup(func() { claim.Close() })
		if probe, err := net.Listen("tcp", address); err == nil {
			probe.Close()
			return port
		}
	}
	t.Fatal("found no free port")
	return 0
}

// Loopback returns the multiaddr of a TCP port that only this machine can reach. Port 0 is any free one.
func Loopback(port int) string { return fmt.Sprintf("/ip4/127.0.0.1/tcp/%d", port) }
