package origin

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"code.dny.dev/ssrf"
)

// TestAddressRule dials nothing.
func TestAddressRule(t *testing.T) {
	for _, c := range []struct {
		addresses                      string
		byDefault, ifAllowed, overHTTP bool
	}{
		{"1.2.3.4 2a00::1", true, true, false},
		{"127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1", false, true, true},
		{"10.0.0.1 172.16.0.1 192.168.0.1 100.64.0.1 fd12::1 ::ffff:10.0.0.1", false, true, false},
		{"0.0.0.0 :: 169.254.1.1 fe80::1 224.0.0.1 ff02::1 255.255.255.255 192.0.2.1 64:ff9b::a00:1 2002:a00:1::", false, false, false},
	} {
		for address := range strings.FieldsSeq(c.addresses) {
			permits := func(allowPrivate bool, scheme string) bool {
				return newGuard(allowPrivate).permit(scheme, netip.MustParseAddr(address)) == nil
			}
			got := [4]bool{permits(false, "https"), permits(true, "https"), permits(true, "http"), permits(false, "http")}
			if want := [4]bool{c.byDefault, c.ifAllowed, c.overHTTP, false}; got != want {
				t.Errorf("%s: got %v, want %v", address, got, want)
			}
		}
	}
}

// TestURLRule dials nothing.
func TestURLRule(t *testing.T) {
	for url, want := range map[string][2]bool{
		home + ":8443":          {true, true},
		"http://skills.test":    {false, false},
		"https://u@skills.test": {false, false},
		"http://localhost:7470": {false, true},
		"https://[::1]":         {false, true},
		"https://10.0.0.1":      {false, true},
		"http://10.0.0.1":       {false, false},
	} {
		_, byDefault := newGuard(false).admit(url)
		_, ifAllowed := newGuard(true).admit(url)
		if got := [2]bool{byDefault == nil, ifAllowed == nil}; got != want {
			t.Errorf("%s: got %v, want %v", url, got, want)
		}
	}
}

func TestGuardChecksWhenDialling(t *testing.T) {
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(nil)
	origin := "http://" + server.Listener.Addr().String()
	server.Config.Handler = serve(keyDocument(origin, "a"))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()

	// A name passes the rule on URLs, so only the dialler stands in its way.
	byName := strings.Replace(origin, "http://127.0.0.1", "https://localhost", 1)
	for _, url := range []string{origin, byName} {
		if _, err := fetchKeys(t.Context(), New(Config{}).config.Transport, url); !errors.Is(err, ssrf.ErrProhibitedIP) {
			t.Errorf("%s: got %v, want a refusal", url, err)
		}
	}

	n := start(t, Config{AllowPrivate: true})
	n.claim("a", origin)
	if got := <-n.reports; got != "a="+origin || connections.Load() != 1 {
		t.Errorf("reported %q after %d connections, want the origin after 1", got, connections.Load())
	}
}
