package proof

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/skillnode/skillnode/internal/base/fetch"
)

const requestTimeout = time.Minute

// newClient returns a client that follows no redirect away from origin.
func newClient(origin string) *http.Client {
	transport := fetch.NewTransport()
	transport.MaxIdleConnsPerHost = parallelFetches
	client := fetch.NewClient(transport, func(req *http.Request, _ []*http.Request) error { return onOrigin(origin, req.URL.String()) })
	client.Timeout = requestTimeout
	return client
}

func (c *checker) get(ctx context.Context, url string, limit int64) ([]byte, error) {
	header := http.Header{}
	header.Set("SSP-Supported-Versions", "ssp/1.0")
	if c.token != "" {
		header.Set("Authorization", "Bearer "+c.token)
	}
	data, answer, err := fetch.Get(ctx, c.client, url, header, limit)
	if err != nil && answer != nil { // without an answer, the error names the URL already
		return nil, fmt.Errorf("%.200q: %w", url, err)
	}
	return data, err
}

func (c *checker) fetchKeys(ctx context.Context) (*KeyDocument, error) {
	data, err := c.get(ctx, c.origin+KeysPath, MaxKeysSize)
	if err != nil {
		return nil, err
	}
	return ParseKeyDocument(data)
}

// reasonFor returns the protocol's code for a failed fetch.
func reasonFor(err error) Reason {
	switch status, _ := errors.AsType[fetch.StatusError](err); status {
	case http.StatusUnauthorized:
		return AuthRequired
	case http.StatusForbidden:
		return PermissionDenied
	case http.StatusNotFound:
		return SkillNotFound
	case http.StatusUnprocessableEntity:
		return VersionIncompatible
	}
	return EndpointUnreachable
}
