package httpbridge

import (
	"context"
	"net"
	"sync"
)

// serverBuffer is how much of an answer net/http sends in a write of its own before the rest.
const serverBuffer = 4 << 10

// Listen wraps a TCP listener so that a server from NewServer sends each prepared
// answer in one system call, where net/http takes two.
func Listen(l net.Listener) net.Listener { return gatheringListener{l} }

type gatheringListener struct{ net.Listener }

func (l gatheringListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if tcp, ok := conn.(*net.TCPConn); ok {
		return &gatheringConn{TCPConn: tcp}, err
	}
	return conn, err
}

// A gatheringConn can hold one write back, to send it with the next.
type gatheringConn struct {
	*net.TCPConn

	mu        sync.Mutex
	gathering bool
	held      []byte
}

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

func (c *gatheringConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case len(c.held) > 0:
		held, both := len(c.held), net.Buffers{c.held, p}
		c.held = c.held[:0]
		n, err := both.WriteTo(c.TCPConn)
		return max(0, int(n)-held), err
	case c.gathering && len(p) <= serverBuffer:
		c.held, c.gathering = append(c.held, p...), false
		return len(p), nil
	}
	return c.TCPConn.Write(p)
}

// gather holds back the first write that send makes, but never past its return.
func (c *gatheringConn) gather(send func()) {
	c.mu.Lock()
	c.gathering = true
	c.mu.Unlock()

	send()

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gathering = false; len(c.held) > 0 { // the rest was short, and is still in net/http's buffer
		_, _ = c.TCPConn.Write(c.held) // the next write fails too, if this does
		c.held = c.held[:0]
	}
}

// sendPrepared is sendBody for the answers that are asked for most.
func (c *call) sendPrepared(body []byte) {
	if c.conn == nil {
		c.sendBody(body)
		return
	}
	c.conn.gather(func() { c.sendBody(body) })
}
