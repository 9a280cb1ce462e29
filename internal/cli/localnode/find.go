package localnode

import (
	"bufio"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"
)

const (
	// What took a dead node's port may never answer, while a live node may just be busy.
	patienceIfGone  = time.Second
	patienceIfAlive = 10 * time.Second

	maxAnswerSize = 4 << 10
	// maxIdle connections stay open for calls that are made at once, since each new one costs a challenge.
	maxIdle = 64
)

// Node is a node that was found running.
type Node struct {
	Bridge
	dir string
}

// Find returns the node that is running on dir, or an error that wraps ErrNotRunning.
func Find(ctx context.Context, dir string) (*Node, error) {
	r, err := readRecord(dir)
	if err != nil {
		return nil, err
	}
	conn, err := r.dial(ctx, dir)
	if err != nil {
		return nil, err
	}
	conn.Close()
	return &Node{Bridge: r.Bridge, dir: dir}, nil
}

// Transport sends every request to the node on the data folder and to nothing
// else. It follows that node through a restart.
func (n *Node) Transport() http.RoundTripper { return n.transport(false) }

// GuestTransport is Transport with a pass, which [Beacon.IsGuest] recognises.
func (n *Node) GuestTransport() http.RoundTripper { return n.transport(true) }

type recordKey struct{}

func (n *Node) transport(guest bool) transport {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return ctx.Value(recordKey{}).(record).dial(ctx, n.dir)
	}
	base := &http.Transport{
		DialContext: dial, DialTLSContext: dial, DisableCompression: true,
		ResponseHeaderTimeout: time.Minute, IdleConnTimeout: 30 * time.Second, MaxIdleConnsPerHost: maxIdle,
	}
	return transport{records: &recordWatch{dir: n.dir}, guest: guest, base: base}
}

type transport struct {
	records *recordWatch
	guest   bool
	base    *http.Transport
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	r, err := t.records.present()
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	req = req.Clone(context.WithValue(req.Context(), recordKey{}, r))
	req.URL.Scheme, req.URL.Host, req.Host = r.scheme(), r.Addr.String(), ""
	if t.guest {
		req.Header.Set(guestHeader, r.guestPass())
	}
	return t.base.RoundTrip(req)
}

// dial returns a connection whose other end has proved to be the node.
func (r record) dial(ctx context.Context, dir string) (net.Conn, error) {
	deadline := time.Now().Add(patienceIfGone)
	if r.processExists() {
		deadline = time.Now().Add(patienceIfAlive)
	}
	conn, err := (&net.Dialer{Deadline: deadline}).DialContext(ctx, "tcp", r.Addr.String())
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, fmt.Errorf("%w on %s", ErrNotRunning, dir)
	} else if err != nil {
		return nil, fmt.Errorf("%w on %s: %w", ErrNotRunning, dir, err)
	}
	if r.TLS {
		conn = tls.Client(conn, &tls.Config{InsecureSkipVerify: true}) // the challenge identifies the node
	}
	if err := r.challenge(conn, deadline); err != nil {
		conn.Close()
		return nil, fmt.Errorf("%w on %s: what has its port, %s, does not answer as that node", ErrNotRunning, dir, r.Addr)
	}
	return conn, nil
}

func (r record) challenge(conn net.Conn, deadline time.Time) error {
	if err := conn.SetDeadline(deadline); err != nil {
		return err
	}
	req, err := http.NewRequest(http.MethodOptions, r.URL(), nil)
	if err != nil {
		return err
	}
	challenge := rand.Text()
	req.Header.Set(challengeHeader, challenge)
	if err := req.Write(conn); err != nil {
		return err
	}
	resp, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxAnswerSize)), req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if !hmac.Equal([]byte(resp.Header.Get(proofHeader)), []byte(r.proof(challenge, conn.LocalAddr().String()))) {
		return errors.New("wrong proof")
	}
	return conn.SetDeadline(time.Time{})
}
