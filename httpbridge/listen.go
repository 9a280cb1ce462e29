package httpbridge

import (
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// maxConnections bounds their memory where open files are plentiful.
	maxConnections = 4096
	// otherFiles is for the 768 connections that libp2p may hold, and the node's own files.
	otherFiles = 1024
	// connectionGrace lets a burst of new clients send their requests, where they would push each other out.
	connectionGrace = 100 * time.Millisecond
)

// Listen bounds the connections of a TCP listener well below the process's limit of open files, so that
// clients cannot keep a node from its files and its peers. When they are at the bound, a new connection
// takes the place of the idlest. It works with any http.Server, and inside or outside tls.NewListener.
func Listen(l net.Listener) net.Listener { return boundedListener{l} }

type boundedListener struct{ net.Listener }

// Accept returns the connection unwrapped, since net/http looks at its type.
func (l boundedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	socket := conn
	if secure, ok := conn.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	if tcp, ok := socket.(*net.TCPConn); ok {
		connections.add(tcp)
	}
	return conn, err
}

func connectionLimit(openFiles int) int {
	return min(max(1, openFiles/8, (openFiles-otherFiles)/2), maxConnections)
}

// connections is shared by every listener, as the limit of open files is the whole process's.
var connections = &connectionTable{
	limit:  func() int { return connectionLimit(openFileLimit()) },
	byAddr: map[*net.TCPAddr]*connection{},
}

// connectionTable knows a connection by the pointer that its LocalAddr returns,
// which is all that an arbitrary http.Server tells a handler of it.
type connectionTable struct {
	limit func() int

	mu     sync.Mutex
	byAddr map[*net.TCPAddr]*connection // closed ones too, until there is no room
}

type connection struct {
	socket *net.TCPConn
	since  time.Time // when it was accepted, or a request last began or ended

	anonymous, credentialed int  // the bridge's requests in progress
	active                  bool // a server from NewServer has a request in progress, for any handler
}

func (c *connection) closed() bool {
	raw, err := c.socket.SyscallConn()
	return err != nil || raw.Control(func(uintptr) {}) != nil
}

func (t *connectionTable) add(socket *net.TCPConn) {
	if c := t.toDrop(); c != nil {
		time.Sleep(connectionGrace - time.Since(c.since))
	}
	for c := t.toDrop(); c != nil; c = t.toDrop() {
		c.socket.Close()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if addr, ok := socket.LocalAddr().(*net.TCPAddr); ok {
		t.byAddr[addr] = &connection{socket: socket, since: time.Now()}
	}
}

// toDrop returns a copy of the connection that must go to make room for another, or nil if there is room.
func (t *connectionTable) toDrop() *connection {
	limit := t.limit()
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.byAddr) < limit {
		return nil
	}
	var idle, anonymous, credentialed []*connection
	for addr, c := range t.byAddr {
		switch {
		case c.closed():
			delete(t.byAddr, addr)
		case c.credentialed > 0:
			credentialed = append(credentialed, c)
		case c.anonymous > 0 || c.active:
			anonymous = append(anonymous, c)
		default:
			idle = append(idle, c)
		}
	}
	switch {
	case len(t.byAddr) < limit:
		return nil
	case len(anonymous) > 0 && len(idle) < max(1, limit/8): // or strangers' streams would leave newcomers no time to speak
		return oldest(anonymous)
	case len(idle) > 0:
		return oldest(idle)
	}
	return oldest(credentialed)
}

func oldest(all []*connection) *connection {
	return new(*slices.MinFunc(all, func(a, b *connection) int { return a.since.Compare(b.since) }))
}

// update changes the connection with that local address, if it came from Listen.
func (t *connectionTable) update(local any, change func(*connection)) {
	addr, _ := local.(*net.TCPAddr)
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.byAddr[addr]; c != nil {
		change(c)
		c.since = time.Now()
	}
}

// countRequest adds delta to the requests in progress on a call's connection.
func (t *connectionTable) countRequest(request *call, delta int) {
	t.update(request.r.Context().Value(http.LocalAddrContextKey), func(c *connection) {
		if request.credentialed() || request.mayCall {
			c.credentialed += delta
		} else {
			c.anonymous += delta
		}
	})
}

// noteState is an http.Server's ConnState.
func (t *connectionTable) noteState(conn net.Conn, state http.ConnState) {
	t.update(conn.LocalAddr(), func(c *connection) { c.active = state == http.StateActive || state == http.StateHijacked })
}
