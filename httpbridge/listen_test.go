package httpbridge

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/skillnode/skillnode/node"
)

func TestConnectionLimit(t *testing.T) {
	for files, want := range map[int]int{4: 1, 256: 32, 1024: 128, 2048: 512, 4096: 1536, 1 << 20: maxConnections} {
		equal(t, fmt.Sprint("the limit for ", files), connectionLimit(files), want)
	}
}

// crowd is a server with room for crowdLimit connections.
type crowd struct {
	t      *testing.T
	addr   string
	secure *tls.Config // nil without TLS
}

const crowdLimit = 16

func newCrowd(t *testing.T, server *http.Server, wrap func(net.Listener, *tls.Config) net.Listener) crowd {
	usual := connections.limit
	connections.limit = func() int { return crowdLimit }
	borrowed := httptest.NewTLSServer(nil) // for its certificate
	borrowed.Close()
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	server.ErrorLog = log.New(io.Discard, "", 0)
	stopped := make(chan error)
	go func() { stopped <- server.Serve(wrap(tcp, borrowed.TLS)) }()
	t.Cleanup(func() {
		server.Close()
		equal(t, "the end of Serve", <-stopped, http.ErrServerClosed)
		connections.limit = usual
	})
	return crowd{t: t, addr: tcp.Addr().String()}
}

func withoutTLS(l net.Listener, _ *tls.Config) net.Listener { return Listen(l) }

// dial opens a connection and sends text, if there is any.
func (c crowd) dial(text string) peer {
	conn, err := net.Dial("tcp", c.addr)
	must(c.t, err)
	c.t.Cleanup(func() { conn.Close() })
	must(c.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	if text == "" {
		return peer{conn, c.t}
	}
	speaker := conn
	if c.secure != nil {
		speaker = tls.Client(conn, c.secure)
	}
	_, err = io.WriteString(speaker, text)
	must(c.t, err)
	return peer{speaker, c.t}
}

func (c crowd) get(path, header string) peer {
	return c.dial("GET " + path + " HTTP/1.1\r\nHost: localhost\r\n" + header + "\r\n\r\n")
}

const noHeader = "Accept: */*"

func (c crowd) follow(header string) follower {
	_, lines := c.get("/events", header).open()
	f := follower{c.t, lines}
	f.next("id: 0")
	return f
}

func wantDropped(t *testing.T, r io.Reader) {
	t.Helper()
	_, err := io.Copy(io.Discard, r)
	equal(t, "it was kept until the test's deadline", errors.Is(err, os.ErrDeadlineExceeded), false)
}

func TestIdleConnectionsAreDroppedFirst(t *testing.T) {
	for name, wrap := range map[string]func(net.Listener, *tls.Config) net.Listener{
		"plain":       withoutTLS,
		"inside TLS":  func(l net.Listener, cfg *tls.Config) net.Listener { return tls.NewListener(Listen(l), cfg) },
		"outside TLS": func(l net.Listener, cfg *tls.Config) net.Listener { return Listen(tls.NewListener(l, cfg)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, node.Config{}, Options{})
			c, scheme := newCrowd(t, &http.Server{Handler: s.handler}, wrap), "http" // a server with no timeouts and no hooks
			if name != "plain" {
				c.secure, scheme = &tls.Config{InsecureSkipVerify: true}, "https"
			}
			stream := c.follow(noHeader)
			unused, stalled, answered := c.dial(""), c.dial("GET /skills HTTP/1.1\r\nHo"), c.get("/healthz", noHeader)
			answered.reply().want(t, 200)
			for range 2 * crowdLimit {
				c.dial("")
			}
			c.get("/healthz", noHeader).reply().want(t, 200)
			for _, p := range []peer{unused, stalled, answered} {
				wantDropped(t, p)
			}
			s.publish(t, public("a"))
			stream.next("added", scheme+"://localhost/skills/a/")
		})
	}
}

func TestStrangersStreamsGiveWayToNewcomersAndTokenHolders(t *testing.T) {
	s := newSite(t, node.Config{}, Options{})
	c := newCrowd(t, NewServer(s.handler), withoutTLS)
	owner, first := c.follow(s.asOwner()), c.follow(noHeader)
	for range 2 * crowdLimit {
		c.follow(noHeader)
	}
	slow := c.dial("GET /healthz HTTP/1.1\r\n")
	c.get("/healthz", noHeader).reply().want(t, 200)
	_, err := io.WriteString(slow, "Host: localhost\r\n\r\n")
	must(t, err)
	slow.reply().want(t, 200)
	wantDropped(t, first.lines)
	s.publish(t, public("a"))
	owner.next("added")
}

func TestOtherHandlersRequestsOutlastIdleConnections(t *testing.T) {
	c := newCrowd(t, NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })), withoutTLS)
	upload := c.dial("PUT / HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n")
	begun, _ := upload.open()
	begun.want(t, 100)
	for range 2 * crowdLimit {
		c.dial("")
	}
	c.get("/", noHeader).reply().want(t, 200)
	_, err := io.WriteString(upload, "echo")
	must(t, err)
	upload.reply().want(t, 200, "echo")
}
