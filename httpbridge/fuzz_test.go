package httpbridge

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"

	"github.com/skillnode/skillnode/internal/view/ssp"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// FuzzRequest runs every parser of targets and headers. Whatever a stranger sends, the
// answer is no server error, an error has the protocol's body, and nothing private shows.
func FuzzRequest(f *testing.F) {
	s := newSite(f, node.Config{}, Options{})
	hidden := descriptor("secret", skill.API, skill.Private)
	hidden.Description = "only for token holders"
	s.publish(f, public("a/b"), hidden)
	f.Add("/skills?type=api&limit=1&expand=publisher,details", "If-None-Match", `W/"a", *`)
	f.Add("/skills?q=secret&cursor=AAAA&verified=true", "SSP-Supported-Versions", "ssp/1.0, ,2.1")
	f.Add("/skills/secret/descriptor.json", "Authorization", "Bearer  x")
	f.Add("/peers/"+s.PeerID()+"/skills/a%2Fb/descriptor.json", "Accept-Encoding", "gzip;q=0.0, *")
	f.Add(wellKnown+"?type=%ff&;", "Host", "[::1%25lo]:80")
	f.Add("/ui/../%2e%2e/icon.svg", "X-API-Key", "")
	f.Fuzz(func(t *testing.T, target, name, value string) {
		u, err := url.ParseRequestURI(target)
		if err != nil || u.Path == "/events" || strings.Contains(target+value, hidden.Description) {
			return
		}
		w, r := httptest.NewRecorder(), newRequest(http.MethodGet, "/", "")
		r.URL, r.RequestURI = u, target
		if r.Header.Set(name, value); name == "Host" {
			if !httpguts.ValidHostHeader(value) {
				return // net/http refuses it
			}
			r.Host = value
		}
		s.handler.ServeHTTP(w, r)
		got := reply{w.Code, w.Header(), w.Body.String()}.lacks(t, hidden.Description)
		if got.status >= http.StatusInternalServerError {
			t.Fatal(got)
		}
		if got.status >= http.StatusBadRequest && decode[ssp.ErrorBody](t, got).Error.Code == "" {
			t.Fatal(got)
		}
	})
}

// FuzzBody holds that a token changes nothing outside its prefix, whatever it sends.
func FuzzBody(f *testing.F) {
	s := newSite(f, node.Config{}, Options{})
	agent := s.newToken(f, "agent", "team.")
	f.Add("lease=90s", string(public("team.a").JSON()))
	f.Add("", linkIndex(f, "team.a", "other"))
	f.Add("lease=-1h&lease", `{"name":"a","publish":"b"}`)
	f.Fuzz(func(t *testing.T, query, body string) {
		w, r := httptest.NewRecorder(), newRequest(http.MethodPut, "/skills/team.a", body, agent)
		r.URL.RawQuery = query
		s.handler.ServeHTTP(w, r)
		token := s.do(http.MethodPost, "/tokens", body, s.asOwner())
		if w.Code >= http.StatusInternalServerError || token.status >= http.StatusInternalServerError {
			t.Fatal(w.Body, token)
		}
		for _, id := range s.get("/skills", agent).list(t).ids() {
			equal(t, "a listed id", id, "team.a")
		}
	})
}

func FuzzMountPath(f *testing.F) {
	f.Add("/a%2Fb/c", "/skills")
	f.Add("/skills", "/skills")
	f.Add("/%E7%BF%BB", "/skills/a%2Fb/descriptor.json")
	f.Fuzz(func(t *testing.T, mount, rest string) {
		outer, outerErr := url.ParseRequestURI(mount)
		inner, innerErr := url.ParseRequestURI(rest)
		if outerErr != nil || innerErr != nil {
			mountPath(mount, rest) // it must not panic
			return
		}
		if !strings.HasPrefix(mount, "/") || !strings.HasPrefix(rest, "/") || strings.Contains(mount, "?") {
			return
		}
		got, err := url.PathUnescape(mountPath(mount+rest, inner.Path))
		must(t, err)
		equal(t, "the mount", got, outer.Path)
	})
}
