// Package remote makes the HTTP requests for one target. It keeps the target's headers at
// their origin, bounds answers, and tells a server that is down from one that refuses.
package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/base/fetch"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/skill"
)

const (
	dialTimeout = 5 * time.Second
	// bufferSize is small since a node may hold two idle connections to each of hundreds of servers.
	bufferSize = 1 << 10
	// maxIdle keeps a connection for each of many calls at once. Checks alone never open more than two.
	maxIdle         = 64
	maxMetadataSize = 64 << 10
)

// MaxDepth is how deep the JSON decoder goes.
const MaxDepth = 10_000

// ErrTooLarge is an answer that is larger than a file may be, or too deep to decode.
var ErrTooLarge = fmt.Errorf("its answer is over the limit of %d MiB, or of %d levels of nesting", skill.MaxFileSize>>20, MaxDepth)

var errMethodChanged = errors.New("it would turn the request into a GET")

var errForeignEndpoint = errors.New("its event stream names an endpoint at another origin, which MCP clients refuse")

var metadataPointer = regexp.MustCompile(`\bresource_metadata="?([^",\s]+)`)

// StatusError is an HTTP answer of 400 or above.
type StatusError struct {
	Code       int
	RetryAfter time.Duration
	Metadata   string // the URL that its challenge gives for OAuth metadata, if any
	SignIn     bool   // such metadata was found
	redirected bool   // to another origin, which did not get the headers
	rpc        string // the JSON-RPC error object in its body, if any
}

func (e StatusError) Error() string {
	text := fmt.Sprintf("it answered %d %s", e.Code, http.StatusText(e.Code))
	switch {
	case e.WantsCredentials() && e.redirected:
		text += " after a redirect to another origin, where credentials do not follow; give the URL that it redirects to"
	case e.SignIn:
		text += "; it needs a sign-in with OAuth, which skillnode cannot do; give it a valid access token, as Authorization: Bearer TOKEN"
	case e.WantsCredentials():
		text += "; give it valid credentials in a header"
	case e.RPCCode() != 0:
		text += fmt.Sprintf(", with the JSON-RPC error %d", e.RPCCode())
	}
	return text
}

// RPCCode returns the code of the JSON-RPC error in its body, or zero.
func (e StatusError) RPCCode() int64 { return RPCCode([]byte(e.rpc)) }

// WantsCredentials says that the caller was not let in.
func (e StatusError) WantsCredentials() bool {
	return e.Code == http.StatusUnauthorized || e.Code == http.StatusForbidden
}

// Busy says that the answer is about the whole server, and not about what was asked.
func (e StatusError) Busy() bool {
	return e.Code == http.StatusTooManyRequests || e.Code >= http.StatusBadGateway && e.Code <= http.StatusGatewayTimeout
}

// unreachableError is a request that got no answer.
type unreachableError struct{ error }

// ErrNoAnswer is a request that was given up.
var ErrNoAnswer = unreachableError{errors.New("it did not answer in time")}

// Unreachable drops the local port, so that a lasting fault has one message.
func Unreachable(err error) error {
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		err = &net.OpError{Op: failed.Op, Net: failed.Net, Addr: failed.Addr, Err: failed.Err}
	}
	return unreachableError{err}
}

// IsUnreachable reports whether a request got no answer.
func IsUnreachable(err error) bool {
	_, is := errors.AsType[unreachableError](err)
	return is
}

// WithoutURL returns the cause of an error from an HTTP client, which quotes the whole URL.
func WithoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// Client makes all requests for one target, and decides which get its headers.
type Client struct {
	*http.Client
	transport *http.Transport
	origin    string
	header    http.Header
	moved     atomic.Pointer[url.URL] // where a POST was last sent on to for good
}

// NewClient takes the user and password out of u, to send them as it does the other headers.
func NewClient(u *url.URL, header http.Header) *Client {
	c := &Client{transport: fetch.NewTransport(), origin: originOf(u), header: http.Header{}}
	c.transport.DialContext = (&net.Dialer{Timeout: dialTimeout}).DialContext
	c.transport.ReadBufferSize, c.transport.WriteBufferSize = bufferSize, bufferSize
	c.transport.MaxIdleConnsPerHost = maxIdle
	c.Client = fetch.NewClient(c, func(next *http.Request, via []*http.Request) error {
		if next.Method != via[0].Method { // the first request has had its effects, whatever becomes of this one
			return errMethodChanged
		}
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

// Send makes a request. Its error matches ErrUnsent if there was no connection to write it to.
func (c *Client) Send(ctx context.Context, method, address string, header http.Header, body []byte) (*http.Response, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) }, // a POST is tried again only if nothing came of it
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, Unsent(err)
	}
	req.Header = header
	resp, err := c.Do(req)
	if err != nil && !connected.Load() {
		return nil, Unsent(err)
	}
	return resp, err
}

// GetPublic decodes the first of the addresses that has a JSON document, if any does.
// It asks only at the target's origin, with no credentials.
func (c *Client) GetPublic(ctx context.Context, into any, addresses ...string) {
	client := fetch.NewClient(c.transport, func(next *http.Request, _ []*http.Request) error {
		if originOf(next.URL) != c.origin {
			return errors.New("it leads to another origin")
		}
		return nil
	})
	for _, address := range addresses {
		if u, err := url.Parse(address); err != nil || originOf(u) != c.origin {
			continue
		}
		if text, _, err := fetch.Get(ctx, client, address, nil, maxMetadataSize); err == nil && json.Unmarshal(text, into) == nil {
			return
		}
	}
}

// TakeMove returns where a POST was sent on to for good since the last call, or nil.
func (c *Client) TakeMove() *url.URL { return c.moved.Swap(nil) }

// CloseIdleConnections closes them. A later request makes new ones.
func (c *Client) CloseIdleConnections() { c.transport.CloseIdleConnections() }

// SameOrigin reports whether two URLs have one scheme, host and port.
func SameOrigin(a, b *url.URL) bool { return originOf(a) == originOf(b) }

func originOf(u *url.URL) string {
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), upstream.PortOf(u))
}

// RoundTrip adds the headers here, below redirects and the MCP SDK, so that nothing can copy them elsewhere.
func (c *Client) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, foreign := req.Context(), originOf(req.URL) != c.origin
	if foreign && req.Response == nil {
		return nil, errForeignEndpoint
	}
	req = req.Clone(ctx)
	if !foreign {
		maps.Copy(req.Header, c.header)
	}
	resp, err := c.transport.RoundTrip(req)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, ErrNoAnswer
	case err != nil:
		return nil, Unreachable(err)
	case resp.StatusCode >= http.StatusBadRequest:
		defer resp.Body.Close()
		retryAfter := fetch.RetryAfter(resp.Header, time.Now())
		status := StatusError{Code: resp.StatusCode, RetryAfter: retryAfter, redirected: foreign, rpc: rpcErrorIn(resp)}
		if found := metadataPointer.FindStringSubmatch(strings.Join(resp.Header.Values("WWW-Authenticate"), ",")); found != nil {
			status.Metadata = found[1]
		}
		return nil, status
	case req.Method != http.MethodGet && (resp.StatusCode == http.StatusMovedPermanently || resp.StatusCode == http.StatusFound):
		resp.StatusCode = http.StatusPermanentRedirect // or the request would be repeated as a GET
		if to, err := resp.Location(); err == nil && originOf(to) == c.origin {
			c.moved.Store(to)
		}
	}
	if !IsEventStream(resp) { // of which each event is bounded
		resp.Body = &limitedReader{ReadCloser: resp.Body, left: skill.MaxFileSize}
	}
	return resp, nil
}

// IsEventStream reports whether an answer is a stream of server-sent events.
func IsEventStream(resp *http.Response) bool {
	return strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
}

// limitedReader fails with ErrTooLarge once it has given more than left.
type limitedReader struct {
	io.ReadCloser
	left int
}

func (r *limitedReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.left -= n
	if r.left < 0 {
		return 0, ErrTooLarge
	}
	return n, err
}
