package mirror

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/skillnode/skillnode/skill"
)

const (
	// A fetch may take one TTL, within these bounds.
	shortestTimeout = 10 * time.Second
	longestTimeout  = 2 * time.Minute
	// fullFetchEvery catches what validators miss, such as an edit of the same
	// size on a site whose build fixes every file's time.
	fullFetchEvery = 30
)

var (
	errHTML     = errors.New("the answer has status 200 but is an HTML page, not a Skill Index; look for a login page or a catch-all route")
	errTooLarge = fmt.Errorf("the index is past the limit of %d MiB", skill.MaxFileSize>>20)
)

// fetcher fetches one index, and remembers enough to do so cheaply.
type fetcher struct {
	url     string
	client  http.Client
	close   func()
	timeout time.Duration
	now     func() time.Time

	index      *skill.Index
	digest     [sha256.Size]byte // of the body that index came from
	validators validators
	unchanged  int // answers of 304 in a row
}

func newFetcher(url string, config Config) *fetcher {
	f := &fetcher{url: url, close: func() {}, timeout: min(max(config.TTL, shortestTimeout), longestTimeout), now: config.Now}
	if config.Client != nil {
		f.client = *config.Client
	} else {
		f.client.Transport = &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			ForceAttemptHTTP2:      true,
			TLSHandshakeTimeout:    shortestTimeout,
			IdleConnTimeout:        time.Minute,
			MaxResponseHeaderBytes: 64 << 10,
		}
		f.close = f.client.CloseIdleConnections
	}
	f.client.CheckRedirect = checkRedirect
	f.client.Jar = nil
	return f
}

// fetch returns the current index, or an error and the pause that the provider asked for.
func (f *fetcher) fetch(ctx context.Context) (*skill.Index, time.Duration, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, f.timeout, fmt.Errorf("no full answer within %v", f.timeout))
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, f.url, nil)
	if err != nil {
		return nil, 0, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "skillnode")
	conditional := f.unchanged < fullFetchEvery && f.validators.apply(req.Header)
	resp, err := f.client.Do(req)
	if err != nil {
		return nil, 0, cause(err)
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode == http.StatusNotModified && conditional:
		f.unchanged++
	case resp.StatusCode == http.StatusOK:
		if err := f.read(resp); err != nil {
			f.validators = validators{} // the provider has moved on from them
			return nil, 0, err
		}
		f.unchanged = 0
		f.validators.update(resp.Header, f.now())
	default:
		return nil, retryAfter(resp.Header, f.now()), fmt.Errorf("the provider answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return f.index, 0, nil
}

func (f *fetcher) read(resp *http.Response) error {
	if resp.ContentLength > skill.MaxFileSize {
		return errTooLarge
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, skill.MaxFileSize+1))
	if err != nil {
		return cause(err)
	}
	if len(body) > skill.MaxFileSize {
		return errTooLarge
	}
	digest := sha256.Sum256(body)
	if digest == f.digest {
		return nil
	}
	index, err := parse(body)
	if err != nil {
		return err
	}
	f.index, f.digest = index, digest
	return nil
}

// parse goes by the body alone: a static server gives a file without an extension any type at all.
func parse(body []byte) (*skill.Index, error) {
	index, err := skill.ParseIndex(body)
	if err != nil {
		if strings.HasPrefix(http.DetectContentType(bytes.TrimPrefix(body, []byte("\ufeff"))), "text/html") {
			return nil, errHTML
		}
		return nil, fmt.Errorf("invalid index: %w", err)
	}
	// A parsed Index remembers its text, private entries included, so build a new one.
	return &skill.Index{
		Protocol: index.Protocol,
		Provider: index.Provider,
		Skills:   slices.DeleteFunc(index.Skills, func(e skill.Entry) bool { return !e.Access.Listed(false) }),
	}, nil
}

// cause strips the URL and the local port from a network error, so that one
// outage reads the same at every poll.
func cause(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Source != nil {
		return op.Err
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	return err
}
