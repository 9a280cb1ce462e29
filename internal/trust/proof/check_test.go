package proof

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/skill"
)

// provider serves a signed origin. pages may add to its answers or replace
// them; one that starts with "http" is a redirect.
func provider(t *testing.T, pages func(origin string) map[string]string) string {
	server := httptest.NewUnstartedServer(nil)
	origin := "http://" + server.Listener.Addr().String()
	site := map[string]string{KeysPath: keysOf(origin), skill.IndexPath: sign(origin, index(origin, "a", "restricted"))}
	for _, id := range []string{"a", "restricted"} {
		site["/skills/"+id] = sign(origin, descriptor(origin, id, "{}"))
	}
	if pages != nil {
		maps.Copy(site, pages(origin))
	}
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch page := site[r.URL.Path]; {
		case r.Header.Get("SSP-Supported-Versions") != "ssp/1.0":
			t.Errorf("no version header for %s", r.URL)
		case r.URL.Path == "/skills/restricted" && r.Header.Get("Authorization") != "Bearer right":
			w.WriteHeader(http.StatusUnauthorized)
		case page == "":
			w.WriteHeader(http.StatusNotFound)
		case strings.HasPrefix(page, "http"):
			http.Redirect(w, r, page, http.StatusFound)
		default:
			_, _ = io.WriteString(w, page)
		}
	})
	server.Start()
	t.Cleanup(server.Close)
	return origin
}

// bystander returns the origin of a server that nobody may contact.
func bystander(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("another origin was asked for %s", r.URL)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func save(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "document.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCheckURL(t *testing.T) {
	away := bystander(t)
	for _, c := range []struct {
		name, target, token string
		path                string
		page                func(origin string) string
		want                Reason
		each                []Reason
	}{
		{name: "origin", token: "right", each: []Reason{"", "", ""}},
		{name: "no token", target: "/", each: []Reason{"", "", AuthRequired}},
		{name: "wrong token", token: "wrong", want: AuthRequired, each: []Reason{"", "", AuthRequired}},
		{name: "index", target: skill.IndexPath, each: []Reason{""}},
		{name: "descriptor", target: "/skills/a", each: []Reason{""}},
		{
			name: "no keys", target: "/skills/a", path: KeysPath, page: func(string) string { return "" },
			want: MissingFayIDDocument, each: []Reason{MissingFayIDDocument},
		},
		{
			name: "redirect within", target: "/old", path: "/old", page: func(o string) string { return o + "/skills/a" },
			each: []Reason{""},
		},
		{
			name: "redirect away", token: "right", path: "/skills/a", page: func(string) string { return away },
			want: EndpointUnreachable, each: []Reason{"", EndpointUnreachable, ""},
		},
		{
			name: "entry elsewhere", token: "right", path: skill.IndexPath,
			page: func(o string) string { return replace(t, sign(o, index(o, "a")), o+"/skills", away+"/skills") },
			want: OriginMismatch, each: []Reason{OriginMismatch},
		},
		{
			name: "missing descriptor", token: "right", path: "/skills/a", page: func(string) string { return "" },
			want: SkillNotFound, each: []Reason{"", SkillNotFound, ""},
		},
		{
			name: "swapped descriptor", token: "right", path: "/skills/a", page: func(o string) string { return sign(o, descriptor(o, "b", "{}")) },
			want: ValidationError, each: []Reason{"", ValidationError, ""},
		},
		{
			name: "endless descriptor", token: "right", path: "/skills/a", page: func(string) string { return strings.Repeat(" ", 9<<20) },
			want: EndpointUnreachable, each: []Reason{"", EndpointUnreachable, ""},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			origin := provider(t, func(origin string) map[string]string {
				if c.page == nil {
					return nil
				}
				return map[string]string{c.path: c.page(origin)}
			})
			report := must(Check(t.Context(), origin+c.target, CheckOptions{At: during, Token: c.token}))
			wantReason(t, report.Result, c.want)
			if !slices.EqualFunc(report.Documents, c.each, func(d DocumentResult, r Reason) bool { return d.Reason == r }) {
				t.Errorf("got %+v, want %q", report.Documents, c.each)
			}
		})
	}
}

func TestCheckFileFetchesNothing(t *testing.T) {
	origin := bystander(t)
	path, keys := save(t, sign(origin, descriptor(origin, "a", "{}"))), save(t, keysOf(origin))
	wantReason(t, must(Check(t.Context(), path, CheckOptions{At: during})).Result, MissingFayIDDocument)
	wantReason(t, must(Check(t.Context(), path, CheckOptions{At: during, KeysFile: keys})).Result, "")
	wantReason(t, must(Check(t.Context(), path, CheckOptions{KeysFile: keys})).Result, Expired)
}

func TestCheckWithoutAVerdict(t *testing.T) {
	_, err := Check(t.Context(), provider(t, nil)+"/nothing", CheckOptions{})
	wantError(t, err, "404")
	keys := save(t, "{}")
	_, err = Check(t.Context(), save(t, "{}"), CheckOptions{KeysFile: keys})
	wantError(t, err, keys)
}

func TestSecure(t *testing.T) {
	for origin, want := range map[string]bool{
		home: true, "http://localhost:1": true, "http://[::1]": true, "http://127.0.0.1": true,
		"http://skills.test": false, "http://10.0.0.1": false, "http://localhost.test": false,
	} {
		if Secure(origin) != want {
			t.Errorf("Secure(%q) is not %v", origin, want)
		}
	}
}
