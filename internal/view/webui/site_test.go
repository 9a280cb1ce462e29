package webui_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skillnode/skillnode/httpbridge"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/node"
)

// site is a node's bridge, mounted under a path, which only relative URLs survive. A test can break the way to it.
type site struct {
	url    string
	server *httptest.Server

	mu       sync.Mutex
	down     bool
	held     string        // answers at paths that start with this wait for released
	released chan struct{} // nil while nothing is held
	asked    []string      // all but the page's own files
}

func newSite(t *testing.T, n *node.Node, opts httpbridge.Options) *site {
	t.Helper()
	s, bridge := &site{}, httpbridge.New(n, opts)
	s.server = httptest.NewServer(http.StripPrefix("/under/a/path", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		if !strings.HasPrefix(r.URL.Path, "/ui/") {
			s.asked = append(s.asked, r.URL.RequestURI())
		}
		down := s.down
		s.mu.Unlock()
		if down {
			panic(http.ErrAbortHandler)
		}
		bridge.ServeHTTP(heldWriter{w, r, s}, r)
	})))
	t.Cleanup(s.server.Close)
	s.url = s.server.URL + "/under/a/path/"
	return s
}

// serve returns the URL of a node's page.
func serve(t *testing.T, n *node.Node, opts httpbridge.Options) string {
	t.Helper()
	return newSite(t, n, opts).url
}

// setDown drops every connection, and while down each new one, as a restart does.
func (s *site) setDown(down bool) {
	s.mu.Lock()
	s.down = down
	s.mu.Unlock()
	s.server.CloseClientConnections()
}

// hold keeps back all that is sent from paths with that start, and leaves their connections open.
func (s *site) hold(prefix string) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	released := make(chan struct{})
	s.held, s.released = prefix, released
	return func() { close(released) }
}

// requests returns those so far that have the text in their URL.
func (s *site) requests(text string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.asked), func(url string) bool { return !strings.Contains(url, text) })
}

// awaitRequests waits for that many more requests with the text in their URL.
func (s *site) awaitRequests(t *testing.T, more int, text string) {
	t.Helper()
	want := len(s.requests(text)) + more
	testkit.Eventually(t, func() error {
		if got := len(s.requests(text)); got < want {
			return fmt.Errorf("%d requests for %s, want %d", got, text, want)
		}
		return nil
	})
}

type heldWriter struct {
	http.ResponseWriter
	r    *http.Request
	site *site
}

func (w heldWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w heldWriter) WriteHeader(status int) {
	w.wait()
	w.ResponseWriter.WriteHeader(status)
}

func (w heldWriter) Write(data []byte) (int, error) {
	w.wait()
	return w.ResponseWriter.Write(data)
}

func (w heldWriter) wait() {
	w.site.mu.Lock()
	prefix, released := w.site.held, w.site.released
	w.site.mu.Unlock()
	if released != nil && strings.HasPrefix(w.r.URL.Path, prefix) {
		select {
		case <-released:
		case <-w.r.Context().Done():
		}
	}
}
