package localnode

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
)

// fakeNode answers with its name and whether the caller is a guest.
type fakeNode struct {
	*httptest.Server
	beacon  *Beacon
	handler atomic.Pointer[http.Handler]
}

func addrOf(s *httptest.Server) netip.AddrPort { return s.Listener.Addr().(*net.TCPAddr).AddrPort() }

func startNode(t *testing.T, dir, name string, secure bool) *fakeNode {
	t.Helper()
	n := &fakeNode{}
	n.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		(*n.handler.Load()).ServeHTTP(w, r)
	}))
	n.beacon = NewBeacon(dir, Bridge{Addr: addrOf(n.Server), TLS: secure, PeerID: name})
	n.handler.Store(new(n.beacon.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, name, " ", n.beacon.IsGuest(r))
	}))))
	if secure {
		n.StartTLS()
	} else {
		n.Start()
	}
	t.Cleanup(n.Close)
	if err := n.beacon.Write(); err != nil {
		t.Fatal(err)
	}
	return n
}

func find(t *testing.T, dir string) *Node {
	t.Helper()
	found, err := Find(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func ask(transport http.RoundTripper, url string) (string, error) {
	req, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer owner")
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func TestReachesTheNodeThroughARestart(t *testing.T) {
	dir := t.TempDir()
	first := startNode(t, dir, "first", false)
	found := find(t, dir)
	owner, guest := found.Transport(), found.GuestTransport()
	expect := func(transport http.RoundTripper, want string) {
		t.Helper()
		if got, err := ask(transport, found.URL()); got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	expect(owner, "first false")
	expect(guest, "first true")
	first.Close()
	startNode(t, dir, "second", true)
	expect(owner, "second false")
	expect(guest, "second true")
}

func TestNoRequestReachesWhatTookThePort(t *testing.T) {
	for name, impostor := range map[string]func(t *testing.T, n *fakeNode) http.Handler{
		"another server": func(*testing.T, *fakeNode) http.Handler { return http.NotFoundHandler() },
		"another node": func(t *testing.T, n *fakeNode) http.Handler {
			return NewBeacon(t.TempDir(), n.beacon.record.Bridge).Handler(http.NotFoundHandler())
		},
		"a relay to the node": func(t *testing.T, n *fakeNode) http.Handler {
			behind := httptest.NewServer(n.beacon.Handler(http.NotFoundHandler()))
			t.Cleanup(behind.Close)
			return httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: addrOf(behind).String()})
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			n := startNode(t, dir, "node", false)
			found := find(t, dir) // the port changes hands after the first check
			next := impostor(t, n)
			n.handler.Store(new(http.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization")+r.Header.Get(guestHeader) != "" {
					t.Error("it was sent credentials")
				}
				next.ServeHTTP(w, r)
			}))))
			if _, err := ask(found.GuestTransport(), found.URL()); !errors.Is(err, ErrNotRunning) {
				t.Errorf("a request gave %v", err)
			}
			if _, err := Find(t.Context(), dir); !errors.Is(err, ErrNotRunning) {
				t.Errorf("Find gave %v", err)
			}
		})
	}
}

func TestNotRunning(t *testing.T) {
	for name, end := range map[string]func(n *fakeNode, dir string) error{
		"stopped":      func(n *fakeNode, _ string) error { n.beacon.Remove(); return nil },
		"killed":       func(n *fakeNode, _ string) error { n.Close(); return nil },
		"empty record": func(_ *fakeNode, dir string) error { return os.Truncate(filepath.Join(dir, recordFile), 0) },
	} {
		dir := t.TempDir()
		if err := end(startNode(t, dir, "node", false), dir); err != nil {
			t.Fatal(err)
		}
		if _, err := Find(t.Context(), dir); !errors.Is(err, ErrNotRunning) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzParseRecord(f *testing.F) {
	f.Add([]byte(`{"addr":"127.0.0.1:7470","tls":true,"peer_id":"p","pid":1,"secret":"s"}`))
	f.Add([]byte(`{"addr":"[::1]:1"}`))
	f.Add([]byte(`null`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := parseRecord(data); err == nil && (r.Secret == "" || !r.Addr.IsValid()) {
			t.Errorf("accepted %+v, for which anyone could answer", r)
		}
	})
}
