package probe

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skillnode/skillnode/internal/base/fetch"
)

const (
	dialTimeout    = 5 * time.Second
	goodbyeTimeout = time.Second // for ending a session
	// bufferSize is small since a node may hold two idle connections to each of hundreds of servers.
	bufferSize = 1 << 10
)

var errForeignEndpoint = errors.New("its event stream names an endpoint at another origin, which MCP clients refuse")

// statusError is an HTTP answer of 400 or above.
type statusError struct {
	code       int
	retryAfter time.Duration
	redirected bool // to another origin, which did not get the headers
}

func (e statusError) Error() string {
	text := fmt.Sprintf("it answered %d %s", e.code, http.StatusText(e.code))
	switch {
	case e.wantsCredentials() && e.redirected:
		text += " after a redirect to another origin, where credentials do not follow; give the URL that it redirects to"
	case e.wantsCredentials():
		text += "; give it valid credentials in a header"
	}
	return text
}

func (e statusError) wantsCredentials() bool {
	return e.code == http.StatusUnauthorized || e.code == http.StatusForbidden
}

// busy says that the answer is about the whole server, and not about what was asked.
func (e statusError) busy() bool {
	return e.code == http.StatusTooManyRequests || e.code >= http.StatusBadGateway && e.code <= http.StatusGatewayTimeout
}

// unreachableError is a request that got no answer.
type unreachableError struct{ error }

var errNoAnswer = unreachableError{errors.New("it did not answer in time")}

// unreachable drops the local port, so that a lasting fault has one message.
func unreachable(err error) error {
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		err = &net.OpError{Op: failed.Op, Net: failed.Net, Addr: failed.Addr, Err: failed.Err}
	}
	return unreachableError{err}
}

func isUnreachable(err error) bool {
	_, is := errors.AsType[unreachableError](err)
	return is
}

// withoutURL returns the cause of an error from an HTTP client, which quotes the whole URL.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// client makes all requests for one target, and decides which get its headers.
type client struct {
	*http.Client
	transport *http.Transport
	origin    string
	header    http.Header
	moved     atomic.Pointer[url.URL] // where a POST was last sent on to for good
}

// newClient takes the user and password out of u, to send them as it does the other headers.
func newClient(u *url.URL, header http.Header) *client {
	c := &client{transport: fetch.NewTransport(), origin: originOf(u), header: http.Header{}}
	c.transport.DialContext = (&net.Dialer{Timeout: dialTimeout}).DialContext
	c.transport.ReadBufferSize, c.transport.WriteBufferSize = bufferSize, bufferSize
	c.Client = fetch.NewClient(c, func(next *http.Request, _ []*http.Request) error {
		next.Header.Del("Referer") // it would carry the query to another host
		return nil
	})
	c.header.Set("User-Agent", "skillnode")
	if u.User != nil {
		password, _ := u.User.Password()
		(&http.Request{Header: c.header}).SetBasicAuth(u.User.Username(), password)
		u.User = nil
	}
	for name, values := range header {
		c.header[http.CanonicalHeaderKey(name)] = values
	}
	// Configurations often repeat these, but each request has its own.
	c.header.Del("Accept")
	c.header.Del("Content-Type")
	return c
}

func originOf(u *url.URL) string {
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
}

// RoundTrip adds the headers here, below redirects and the MCP SDK, so that nothing can copy them elsewhere.
func (c *client) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, foreign := req.Context(), originOf(req.URL) != c.origin
	if foreign && req.Response == nil {
		return nil, errForeignEndpoint
	}
	if req.Method == http.MethodDelete { // its body is never read
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, goodbyeTimeout)
		defer cancel()
	}
	req = req.Clone(ctx)
	if !foreign {
		maps.Copy(req.Header, c.header)
	}
	resp, err := c.transport.RoundTrip(req)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, errNoAnswer
	case err != nil:
		return nil, unreachable(err)
	case resp.StatusCode >= http.StatusBadRequest:
		resp.Body.Close()
		return nil, statusError{resp.StatusCode, fetch.RetryAfter(resp.Header, time.Now()), foreign}
	case req.Method != http.MethodGet && (resp.StatusCode == http.StatusMovedPermanently || resp.StatusCode == http.StatusFound):
		resp.StatusCode = http.StatusPermanentRedirect // or the request would be repeated as a GET
		if to, err := resp.Location(); err == nil && originOf(to) == c.origin {
			c.moved.Store(to)
		}
	}
	if !isEventStream(resp) { // of which each event is bounded
		resp.Body = limited(resp.Body)
	}
	return resp, nil
}

func isEventStream(resp *http.Response) bool {
	return strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
}
