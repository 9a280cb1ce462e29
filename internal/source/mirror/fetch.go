package mirror

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/skillnode/skillnode/internal/base/fetch"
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

var errHTML = errors.New("the answer has status 200 but is an HTML page, not a Skill Index; look for a login page or a catch-all route")

// fetcher fetches one index, and remembers enough to do so cheaply.
type fetcher struct {
	url     string
	client  *http.Client
	timeout time.Duration
	now     func() time.Time

	index      *skill.Index
	digest     [sha256.Size]byte // of the body that index came from
	validators validators
	unchanged  int // answers of 304 in a row
}

func newFetcher(url string, config Config) *fetcher {
	var transport http.RoundTripper = fetch.NewTransport()
	if config.Client != nil {
		transport = config.Client.Transport
	}
	timeout := min(max(config.TTL, shortestTimeout), longestTimeout)
	return &fetcher{url: url, client: fetch.NewClient(transport, checkRedirect), timeout: timeout, now: config.Now}
}

// fetch returns the current index, or an error and the pause that the provider asked for.
func (f *fetcher) fetch(ctx context.Context) (*skill.Index, time.Duration, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, f.timeout, fmt.Errorf("no full answer within %v", f.timeout))
	defer cancel()
	var condition http.Header
	if f.unchanged < fullFetchEvery {
		condition = f.validators.condition()
	}
	body, header, err := fetch.Get(ctx, f.client, f.url, condition, skill.MaxFileSize)
	status, _ := errors.AsType[fetch.StatusError](err)
	switch {
	case status == http.StatusNotModified && len(condition) > 0:
		f.unchanged++
		return f.index, 0, nil
	case status != 0 || header == nil: // a refusal, or no answer
		return nil, fetch.RetryAfter(header, f.now()), cause(err)
	case err == nil:
		err = f.update(body)
	}
	if err != nil {
		f.validators = validators{} // the provider has moved on from them
		return nil, 0, cause(err)
	}
	f.unchanged = 0
	f.validators.update(header, f.now())
	return f.index, 0, nil
}

// update keeps the index that it has if the body is the same, so that nothing is published or saved again.
func (f *fetcher) update(body []byte) error {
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
