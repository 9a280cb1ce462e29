package probe

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/upstream/remote"
)

const (
	// maxRegistrySize is several times what 70,000 rows take. All of it is held in memory.
	maxRegistrySize = 512 << 20
	// A page is asked for this often, after a pause of at most maxPause each time.
	maxAttempts = 6
	maxPause    = 2 * time.Minute
)

var (
	errEventStream      = errors.New("it is an event stream")
	errRegistryTooLarge = fmt.Errorf("its pages are over the limit of %d MiB for a registry", maxRegistrySize>>20)
)

func answerOf(doc convert.Document, text []byte) answer {
	return answer{digest: sha256.Sum256(text), documents: []convert.Document{doc}}
}

// readDocument follows a registry's cursor, and notes where to read next time.
func (s *site) readDocument(ctx context.Context, u *url.URL, patience time.Duration) (answer, error) {
	first := withRegistryQuery(u)
	page, text, err := s.getPatiently(ctx, first, patience)
	if err != nil {
		return answer{}, err
	}
	s.document, s.registry = u, page.IsRegistry()
	all, size := answerOf(page, text), len(text)
	// A cursor repeats when a saved page is served whatever was asked.
	for seen := map[string]bool{"": true}; s.registry && !seen[page.NextCursor()]; {
		if s.progress != nil {
			s.progress(len(seen))
		}
		seen[page.NextCursor()] = true
		next, query := *first, first.Query()
		query.Set("cursor", page.NextCursor())
		next.RawQuery = query.Encode()
		page, text, err = s.getPatiently(ctx, &next, requestTimeout)
		size += len(text)
		switch {
		case err != nil:
			return answer{}, fmt.Errorf("page %d: %w", len(seen), err)
		case len(seen) > maxPages:
			return answer{}, errTooManyPages
		case size > maxRegistrySize:
			return answer{}, errRegistryTooLarge
		}
		all.digest, all.documents = sha256.Sum256(append(all.digest[:], text...)), append(all.documents, page)
	}
	return all, nil
}

// withRegistryQuery asks a registry's list for full pages of latest versions, unless the URL says otherwise.
func withRegistryQuery(u *url.URL) *url.URL {
	if !strings.HasSuffix(strings.TrimSuffix(u.Path, "/"), "/servers") {
		return u
	}
	list, query := *u, u.Query()
	for name, value := range map[string]string{"version": "latest", "limit": "100"} {
		if !query.Has(name) {
			query.Set(name, value)
		}
	}
	list.RawQuery = query.Encode()
	return &list
}

// getPatiently waits when a server says that it is busy. A known registry also
// gets more chances after a fault, as one lost page would cost all the others.
func (s *site) getPatiently(ctx context.Context, u *url.URL, patience time.Duration) (convert.Document, []byte, error) {
	backoff := loop.Backoff{First: time.Second, Max: maxPause}
	for attempt := 1; ; attempt++ {
		doc, text, err := s.get(ctx, u, patience)
		status, _ := errors.AsType[remote.StatusError](err)
		passing := status.Code == http.StatusTooManyRequests || status.Busy() && status.RetryAfter > 0 ||
			s.registry && (status.Code >= 500 || remote.IsUnreachable(err))
		if !passing || attempt == maxAttempts || status.RetryAfter > maxPause || !loop.Sleep(ctx, max(status.RetryAfter, backoff.Next())) {
			return doc, text, err
		}
	}
}

// get reads one document, whose answer must start within patience.
func (s *site) get(ctx context.Context, u *url.URL, patience time.Duration) (convert.Document, []byte, error) {
	isKept := s.card.url == u.String()
	if isKept && time.Now().Before(s.card.freshUntil) {
		return s.card.doc, s.card.text, nil
	}
	ctx, cancel := context.WithTimeout(ctx, documentTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return convert.Document{}, nil, remote.WithoutURL(err)
	}
	req.Header.Set("Accept", "application/json, text/event-stream;q=0.5, */*;q=0.1")
	req.Header.Set("A2A-Version", "1.0") // without it, an agent takes the request for one of 0.3
	if isKept && s.card.etag != "" {
		req.Header.Set("If-None-Match", s.card.etag)
	}
	late := time.AfterFunc(patience, cancel)
	resp, err := s.client.Do(req)
	late.Stop()
	if err != nil {
		return convert.Document{}, nil, remote.WithoutURL(err)
	}
	defer resp.Body.Close()
	if isKept && resp.StatusCode == http.StatusNotModified {
		s.card.freshUntil = freshUntil(resp.Header)
		return s.card.doc, s.card.text, nil
	}
	if remote.IsEventStream(resp) {
		return convert.Document{}, nil, errEventStream
	}
	text, err := io.ReadAll(resp.Body)
	switch {
	case ctx.Err() != nil:
		return convert.Document{}, nil, remote.ErrNoAnswer
	case errors.Is(err, remote.ErrTooLarge):
		return convert.Document{}, nil, err
	case err != nil:
		return convert.Document{}, nil, remote.Unreachable(err)
	}
	doc, err := convert.Parse(text)
	if doc.IsCard() {
		s.card = keptCard{url: u.String(), etag: resp.Header.Get("ETag"), freshUntil: freshUntil(resp.Header), doc: doc, text: text}
	}
	return doc, text, err
}
