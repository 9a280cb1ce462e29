package proof

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

const (
	requestTimeout = time.Minute
	maxRedirects   = 5
)

// site reads documents from one origin, and follows no redirect away from it.
type site struct {
	origin string
	token  string
	client *http.Client
}

func newSite(origin, token string) *site {
	return &site{origin: origin, token: token, client: &http.Client{
		Timeout: requestTimeout,
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: parallelFetches,
		},
		CheckRedirect: func(req *http.Request, via []*http.Request) error {
			if len(via) > maxRedirects {
				return fmt.Errorf("more than %d redirects", maxRedirects)
			}
			if err := onOrigin(origin, req.URL.String()); err != nil {
				return fmt.Errorf("refused a redirect: %w", err)
			}
			return nil
		},
	}}
}

func (s *site) get(ctx context.Context, url string, limit int64) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("SSP-Supported-Versions", "ssp/1.0")
	if s.token != "" {
		req.Header.Set("Authorization", "Bearer "+s.token)
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%.200q: %w", url, statusError(resp.StatusCode))
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	if int64(len(data)) > limit {
		err = fmt.Errorf("the answer is past the limit of %d KiB", limit>>10)
	}
	if err != nil {
		return nil, fmt.Errorf("%.200q: %w", url, err)
	}
	return data, nil
}

func (s *site) keys(ctx context.Context) (*KeyDocument, error) {
	data, err := s.get(ctx, s.origin+KeysPath, MaxKeysSize)
	if err != nil {
		return nil, err
	}
	return ParseKeyDocument(data)
}

type statusError int

func (e statusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", int(e), http.StatusText(int(e)))
}

// reasonFor returns the protocol's code for a failed fetch.
func reasonFor(err error) Reason {
	switch status, _ := errors.AsType[statusError](err); status {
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
