// Package fetch reads JSON documents from servers that are not trusted.
package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
)

const maxRedirects = 5

// MaxRetryAfter keeps one mistaken header from ending the use of a server.
const MaxRetryAfter = time.Hour

// StatusError is an answer whose status is not 200.
type StatusError int

func (e StatusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", int(e), http.StatusText(int(e)))
}

// NewTransport returns a transport for servers that the user chose. It honours the proxy variables.
func NewTransport() *http.Transport {
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		ForceAttemptHTTP2:      true,
		TLSHandshakeTimeout:    10 * time.Second,
		IdleConnTimeout:        time.Minute,
		MaxResponseHeaderBytes: 64 << 10,
	}
}

// NewClient returns a client that follows a few redirects, each only if permit returns nil.
func NewClient(transport http.RoundTripper, permit func(*http.Request, []*http.Request) error) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: func(req *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects {
			return fmt.Errorf("more than %d redirects", maxRedirects)
		}
		if err := permit(req, via); err != nil {
			return fmt.Errorf("refused a redirect: %w", err)
		}
		return nil
	}}
}

// Get returns a document of at most limit bytes, once inflated. It returns the
// answer's header whenever there was an answer, even with an error.
func Get(ctx context.Context, client *http.Client, url string, header http.Header, limit int64) ([]byte, http.Header, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "skillnode")
	maps.Copy(req.Header, header)
	resp, err := client.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, resp.Header, StatusError(resp.StatusCode)
	}
	var body []byte
	if resp.ContentLength <= limit {
		body, err = io.ReadAll(io.LimitReader(resp.Body, limit+1))
	}
	if max(resp.ContentLength, int64(len(body))) > limit {
		return nil, resp.Header, fmt.Errorf("the answer is past the limit of %s", humanize.IBytes(uint64(limit)))
	}
	return body, resp.Header, err
}

// RetryAfter reads Retry-After, as seconds or as a date on the server's own clock.
func RetryAfter(h http.Header, now time.Time) time.Duration {
	value := h.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, MaxRetryAfter)
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if date, err := http.ParseTime(h.Get("Date")); err == nil {
		now = date
	}
	return min(max(until.Sub(now), 0), MaxRetryAfter)
}
