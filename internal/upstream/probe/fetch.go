package probe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/skill"
)

const (
	requestTimeout = 30 * time.Second
	sourceTimeout  = 10 * time.Minute
	maxPages       = 10_000
	maxRedirects   = 5
)

var (
	errSourceTooLarge = fmt.Errorf("it is over the limit of %d MiB for a source", skill.MaxFileSize>>20)
	errTooManyPages   = fmt.Errorf("its pages repeat, or are over the limit of %d", maxPages)
	errEventStream    = errors.New("it is an event stream")
)

// statusError is an HTTP answer other than 200.
type statusError int

func (e statusError) Error() string {
	text := fmt.Sprintf("it answered %d %s", int(e), http.StatusText(int(e)))
	if e.wantsCredentials() {
		text += "; put the credentials in the URL, or save its answer to a file and import that"
	}
	return text
}

func (e statusError) wantsCredentials() bool {
	return e == http.StatusUnauthorized || e == http.StatusForbidden
}

// readURL tries a URL as a document, as an MCP server, and as the home of an agent.
func readURL(ctx context.Context, raw string) ([]convert.Document, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("it is not a valid http or https URL")
	}
	ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	f := newFetcher()
	defer f.client.CloseIdleConnections()

	doc, asDocument := f.document(ctx, u)
	if asDocument == nil {
		return f.withLaterPages(ctx, u, doc)
	}
	if _, unreachable := errors.AsType[*url.Error](asDocument); unreachable || f.exhausted() {
		return nil, asDocument
	}
	session, asServer := connect(ctx, f.client, raw, errors.Is(asDocument, errEventStream))
	if asServer == nil {
		defer session.Close()
		doc, err := session.document(ctx, raw)
		if f.exhausted() {
			err = errSourceTooLarge
		}
		return []convert.Document{doc}, err
	}
	if card, ok := f.agentCard(ctx, u); ok {
		return []convert.Document{card}, nil
	}
	if status, ok := errors.AsType[statusError](asDocument); ok && !status.wantsCredentials() {
		asDocument = fmt.Errorf("%w; %w", asDocument, convert.ErrUnknownFormat)
	}
	return nil, fmt.Errorf("%w. It has no agent card, and did not answer as an MCP server (%w)", asDocument, asServer)
}

// fetcher reads one source, and holds all of its answers together to the limit for a file.
type fetcher struct {
	client    *http.Client
	transport *http.Transport
	read      atomic.Int64
}

func newFetcher() *fetcher {
	f := &fetcher{transport: &http.Transport{Proxy: http.ProxyFromEnvironment, ResponseHeaderTimeout: requestTimeout, ForceAttemptHTTP2: true}}
	f.client = &http.Client{Transport: f, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		next.Header.Del("Referer") // it would carry the query to another host
		if len(via) > maxRedirects {
			return fmt.Errorf("it redirects more than %d times", maxRedirects)
		}
		return nil
	}}
	return f
}

func (f *fetcher) exhausted() bool { return f.read.Load() > skill.MaxFileSize }

func (f *fetcher) CloseIdleConnections() { f.transport.CloseIdleConnections() }

func (f *fetcher) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := f.transport.RoundTrip(req)
	if err == nil {
		resp.Body = meteredBody{resp.Body, f}
	}
	return resp, err
}

type meteredBody struct {
	io.ReadCloser
	fetcher *fetcher
}

func (b meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.fetcher.read.Add(int64(n))
	if b.fetcher.exhausted() {
		return 0, errSourceTooLarge
	}
	return n, err
}

func (f *fetcher) document(ctx context.Context, u *url.URL) (convert.Document, error) {
	ctx, cancel := context.WithTimeout(ctx, 4*requestTimeout) // a dump may be large
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return convert.Document{}, err
	}
	req.Header.Set("Accept", "application/json, text/event-stream;q=0.5, */*;q=0.1")
	resp, err := f.client.Do(req)
	if err != nil {
		return convert.Document{}, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return convert.Document{}, statusError(resp.StatusCode)
	}
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		return convert.Document{}, errEventStream
	}
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return convert.Document{}, err
	}
	return convert.Parse(data)
}

// withLaterPages follows a registry's cursor, because a later page may have a server's latest version.
func (f *fetcher) withLaterPages(ctx context.Context, u *url.URL, page convert.Document) ([]convert.Document, error) {
	var all []convert.Document
	for seen := map[string]bool{"": true}; ; {
		all = append(all, page)
		cursor := page.NextCursor()
		if !page.IsRegistry() || seen[cursor] { // the last page, or a saved one that is served whatever the cursor
			return all, nil
		}
		seen[cursor] = true
		if len(seen) > maxPages {
			return nil, errTooManyPages
		}
		next, query := *u, u.Query()
		query.Set("cursor", cursor)
		next.RawQuery = query.Encode()
		var err error
		page, err = f.document(ctx, &next)
		if err != nil {
			return nil, fmt.Errorf("page %d: %w", len(seen), err)
		}
	}
}

// agentCard looks under the URL, and then at the top of its host for the card
// of an agent at that URL. agent.json is the name before A2A 0.3.
func (f *fetcher) agentCard(ctx context.Context, u *url.URL) (convert.Document, bool) {
	for _, base := range slices.Compact([]string{strings.TrimSuffix(u.Path, "/"), ""}) {
		for _, name := range []string{"agent-card.json", "agent.json"} {
			at := *u
			at.Path, at.RawPath = base+"/.well-known/"+name, ""
			doc, err := f.document(ctx, &at)
			if err == nil && doc.IsCard() && (base == strings.TrimSuffix(u.Path, "/") || doc.CallsAt(u.Path)) {
				return doc, true
			}
		}
	}
	return convert.Document{}, false
}
