// Package client speaks to a bridge over HTTP, for the commands and the MCP server.
package client

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	connectTimeout = 5 * time.Second
	// A bridge gives up on the network well before this, so only a hung one runs into it.
	answerTimeout = time.Minute
	idleTimeout   = 30 * time.Second
	// maxIdle connections stay open, which is as many as an agent may have calls in flight to one publisher.
	maxIdle = 64
)

// Client is safe for concurrent use. It never follows a redirect, so its token goes to one bridge only.
type Client struct {
	base      string
	token     string
	transport http.RoundTripper
}

// Option changes how a Client connects.
type Option func(*Client)

// WithTransport sends every request through transport.
func WithTransport(transport http.RoundTripper) Option {
	return func(c *Client) { c.transport = transport }
}

// New returns a client of the bridge at baseURL. An empty token makes it anonymous.
func New(baseURL, token string, options ...Option) (*Client, error) {
	u, err := url.Parse(baseURL)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return nil, fmt.Errorf("%.200q is not a bridge's URL, such as http://127.0.0.1:7470", baseURL)
	}
	if u.User != nil || strings.ContainsAny(baseURL, "?#") {
		return nil, fmt.Errorf("a bridge's URL has no user, query or fragment; use %s://%s%s", u.Scheme, u.Host, u.EscapedPath())
	}
	c := &Client{base: strings.TrimRight(baseURL, "/"), token: strings.TrimSpace(token), transport: newTransport()}
	for _, apply := range options {
		apply(c)
	}
	return c, nil
}

// BaseURL returns the bridge's URL without a trailing slash.
func (c *Client) BaseURL() string { return c.base }

func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:                 http.ProxyFromEnvironment, // which exempts localhost and loopback addresses
		DialContext:           (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout:   connectTimeout,
		ResponseHeaderTimeout: answerTimeout,
		IdleConnTimeout:       idleTimeout,
		MaxIdleConnsPerHost:   maxIdle,
	}
}

// open returns a successful answer, whose body the caller closes.
func (c *Client) open(ctx context.Context, method, path string, query url.Values, body []byte) (*http.Response, error) {
	target := c.base + path
	if len(query) > 0 {
		target += "?" + query.Encode()
	}
	request, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("%w at %s: %w", ErrNoAnswer, c.base, err)
	}
	if response.StatusCode/100 != 2 {
		defer response.Body.Close()
		return nil, refusal(response)
	}
	return response, nil
}

// call decodes the answer into result, unless that is nil.
func (c *Client) call(ctx context.Context, method, path string, query url.Values, body []byte, result any) error {
	answer, err := c.open(ctx, method, path, query, body)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if result == nil {
		_, _ = io.CopyN(io.Discard, answer.Body, maxErrorSize) // so that the connection is used again
		return nil
	}
	if err := json.UnmarshalRead(answer.Body, result); err != nil {
		return fmt.Errorf("cannot read the answer of %s%s as a bridge's: %w", c.base, path, err)
	}
	return nil
}

// send is call with a request that it encodes.
func (c *Client) send(ctx context.Context, method, path string, request, result any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return c.call(ctx, method, path, nil, body, result)
}

func (c *Client) download(ctx context.Context, path string, query url.Values, w io.Writer) error {
	answer, err := c.open(ctx, http.MethodGet, path, query, nil)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	_, err = io.Copy(w, answer.Body)
	return err
}
