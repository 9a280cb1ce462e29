package httpbridge

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/node"
)

// wire is a real server on in-memory connections, whose deadlines run in synctest's time.
type wire struct {
	server *http.Server
	conns  chan net.Conn
	close  func()
}

func newWire(t *testing.T, s site) *wire {
	w := &wire{server: NewServer(s.handler), conns: make(chan net.Conn)}
	w.close = sync.OnceFunc(func() { close(w.conns) })
	go func() { _ = w.server.Serve(w) }()
	t.Cleanup(func() { w.server.Close() })
	return w
}

// withWire runs a test in virtual time.
func withWire(t *testing.T, cfg node.Config, test func(*testing.T, site, *wire)) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		s := newSite(t, cfg, Options{})
		test(t, s, newWire(t, s))
	})
}

func (w *wire) Accept() (net.Conn, error) {
	if conn, ok := <-w.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (w *wire) Close() error {
	w.close()
	return nil
}

func (*wire) Addr() net.Addr { return &net.TCPAddr{} }

// peer is the client's end of one connection.
type peer struct {
	net.Conn
	t *testing.T
}

func (w *wire) dial(t *testing.T) peer {
	near, far := net.Pipe()
	t.Cleanup(func() { near.Close() })
	w.conns <- far
	return peer{near, t}
}

// ask sends the head of a request, such as "GET /skills", on a new connection.
func (w *wire) ask(t *testing.T, request string, headers ...string) peer {
	p := w.dial(t)
	_, err := fmt.Fprintf(p, "%s HTTP/1.1\r\n%s\r\n\r\n", request, strings.Join(append(headers, "Host: localhost"), "\r\n"))
	must(t, err)
	return p
}

// open reads the head of the answer, and returns it with its body unread.
func (p peer) open() (reply, *bufio.Reader) {
	p.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(p), nil) //nolint:bodyclose // the connection is closed instead
	must(p.t, err)
	return reply{status: response.StatusCode, header: response.Header}, bufio.NewReader(response.Body)
}

func (p peer) reply() reply {
	p.t.Helper()
	r, body := p.open()
	text, err := io.ReadAll(body)
	must(p.t, err)
	r.body = string(text)
	return r
}
