package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

func TestAProxyTurnsOnAClosedNetworksToken(t *testing.T) {
	t.Parallel()
	key := newNetworkKey(t)
	const shown, refused = http.StatusOK, http.StatusUnauthorized
	for name, c := range map[string]struct {
		args              []string
		direct, forwarded int
	}{
		"closed":          {[]string{"--network-key", key}, shown, refused},
		"an allowed host": {[]string{"--network-key", key, "--allow-host", "skills.test"}, refused, refused},
		"a public URL":    {[]string{"--network-key", key, "--public-url", "https://skills.test"}, refused, refused},
		"turned off":      {[]string{"--network-key", key, "--allow-host", "skills.test", "--require-token=false"}, shown, shown},
		"open":            {[]string{"--allow-host", "skills.test", "--public-url", "https://skills.test"}, shown, shown},
		"open, turned on": {[]string{"--require-token"}, refused, refused},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := skillnode.Serve(t, c.args...)
			want := func(status int, path string, headers ...string) {
				t.Helper()
				request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, n.Bridge+path, nil)
				must(t, err)
				for _, header := range headers {
					name, value, _ := strings.Cut(header, ": ")
					request.Header.Set(name, value)
				}
				response, err := n.HTTP().Do(request)
				must(t, err)
				response.Body.Close()
				if response.StatusCode != status {
					t.Errorf("%s with %q: got %d, want %d", path, headers, response.StatusCode, status)
				}
			}
			want(c.direct, "/skills") // first, so that a prepared answer is there to leak
			for _, header := range []string{"Forwarded: for=192.0.2.1", "Via: 1.1 edge", "X-Forwarded-For: 192.0.2.1", "x-forwarded-proto: https", "X-Real-IP: 192.0.2.1"} {
				want(c.forwarded, "/skills", header)
				want(shown, "/skills", header, "X-API-Key: "+n.OwnerToken())
				want(shown, "/healthz", header)
				if slices.Contains(c.args, "--network-key") {
					want(c.forwarded, "/.well-known/skill-sharing", header)
				} else {
					want(shown, "/.well-known/skill-sharing", header)
				}
			}
			want(c.direct, "/skills")
		})
	}
}
