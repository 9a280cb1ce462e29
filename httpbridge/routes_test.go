package httpbridge

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

var awkwardIDs = []string{
	"provider/weather", "a//b", "/lead", "trail/", "a/../b", "a/./b", "...", "100%", "%2F", "a+b c", "what?#",
	"x/descriptor.json", "x/skills/y", "翻訳", `<b>"&`,
}

// Every URL is followed through a real server and a ServeMux, which cleans paths.
func TestAwkwardIDsSurviveUnderAnyMount(t *testing.T) {
	far, near := newPair(t, node.Config{}, node.Config{})
	for _, id := range awkwardIDs {
		far.do(http.MethodPut, skillPath(id), string(public(id).JSON()), far.asOwner()).want(t, 201)
		near.publish(t, public(id))
	}
	near.awaitSkills(t, 2*len(awkwardIDs))

	mux := http.NewServeMux()
	mux.Handle("/", near.handler)
	mux.Handle("/a/b/", http.StripPrefix("/a/b", near.handler))
	mux.Handle("/slash/", http.StripPrefix("/slash/", near.handler))
	mux.Handle("/x/skills/", http.StripPrefix("/x", http.StripPrefix("/skills", near.handler)))
	server := httptest.NewServer(mux)
	defer server.Close()
	fetch := func(url string) reply {
		response, err := server.Client().Get(url)
		must(t, err)
		defer response.Body.Close()
		equal(t, "the URL after redirects", response.Request.URL.String(), url)
		return replyOf(t, response)
	}
	for _, mount := range []string{"", "/a/b", "/slash", "/x/skills"} {
		entries := slices.Concat(fetch(server.URL+mount+"/skills").list(t).Skills, fetch(server.URL+mount+wellKnown).list(t).Skills)
		equal(t, "the number of entries", len(entries), 3*len(awkwardIDs))
		for _, e := range entries {
			equal(t, "under the mount", strings.HasPrefix(e.DescriptorURL, server.URL+mount+"/"), true)
			equal(t, e.DescriptorURL, fetch(e.DescriptorURL).want(t, 200).body, string(public(e.ID).JSON()))
		}
	}
	for _, id := range []string{"provider/weather", "a//b", "a/../b", "/lead", "trail/"} {
		equal(t, "the descriptor", near.get("/skills/"+id+"/descriptor.json").body, string(public(id).JSON()))
		near.get("/peers/"+far.PeerID()+"/skills/"+id+"/descriptor.json").want(t, 200)
	}
	for _, id := range awkwardIDs {
		far.do(http.MethodDelete, skillPath(id), "", far.asOwner()).want(t, 204)
	}
	far.get(wellKnown).want(t, 200, `"skills":[]`)
}

func TestURLsFollowThePublicURLOrElseTheRequest(t *testing.T) {
	proxied := newSite(t, node.Config{PublicURL: publicURL + "/outer/"}, Options{})
	proxied.publish(t, public("a"))
	proxied.handler = http.StripPrefix("/inner", proxied.handler)
	proxied.get("/inner"+wellKnown).want(t, 200, `"https://skills.test/outer/skills/a/descriptor.json"`, `"url":"https://skills.test/outer"`)

	s := newSite(t, node.Config{}, Options{})
	s.publish(t, public("a"))
	for _, base := range []string{local, "https://127.0.0.1:7470", "http://localhost", "http://[::1]:80"} {
		s.get(base+"/skills", "X-Forwarded-Host: other.test").want(t, 200, `"`+base+`/skills/a/descriptor.json"`)
	}
}

func TestFilesKeepTheirPaths(t *testing.T) {
	s := newSite(t, node.Config{SkillsDir: skillsDir(t, map[string]string{
		"deep/a b.json":           string(public("a").JSON()),
		"a/descriptor.json":       string(public("loses-to-the-id").JSON()),
		"hidden/descriptor.json":  string(public("behind-a-private-id").JSON()),
		"secret.json":             string(descriptor("hidden", skill.API, skill.Private).JSON()),
		"index.json":              linkIndex(t, "link"),
		"notes.txt":               "notes",
		"invalid/descriptor.json": "{",
	})}, Options{})
	s.get("/skills/deep/a%20b.json").want(t, 200, `"id":"a"`)
	s.get("/skills/a/descriptor.json").want(t, 200, `"id":"a"`)
	s.get("/skills/hidden/descriptor.json").want(t, 200, "behind-a-private-id")
	s.get("/skills/hidden/descriptor.json", s.asOwner()).want(t, 200, `"id":"hidden"`)
	s.get("/skills/secret.json", s.asOwner()).want(t, 200)
	equal(t, "a private file's answer", s.get("/skills/secret.json").want(t, 404).String(), s.get("/skills/never.json").String())
	for _, other := range []string{"index.json", "notes.txt", "invalid/descriptor.json", "deep/../secret.json", "deep"} {
		s.get("/skills/"+other, s.asOwner()).want(t, 404)
	}
	s.do(http.MethodPut, "/skills/a", string(public("a").JSON()), s.asOwner()).want(t, 409, "a b.json")
	s.do(http.MethodDelete, "/skills/a", "", s.asOwner()).want(t, 409)
	s.get("/status", s.asOwner()).want(t, 200, `"problems":[{`, "invalid/descriptor.json")
	s.get("/status", s.newToken(t, "reader", "")).want(t, 200).lacks(t, "problems")
}

func TestEntriesHaveExactlyTheirMembers(t *testing.T) {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, linkIndex(t, "mirrored"))
	}))
	defer provider.Close()
	s := newSite(t, node.Config{Mirrors: []string{provider.URL}}, Options{})
	s.publish(t, public("own"))
	s.awaitSkills(t, 2)
	first := func(target string) map[string]any {
		return decode[struct {
			Skills []map[string]any `json:"skills"`
		}](t, s.get(target)).Skills[0]
	}
	names := func(object any) string { return strings.Join(slices.Sorted(maps.Keys(object.(map[string]any))), " ") }
	const seven = "access capability_type description descriptor_url id name version"
	equal(t, "an index entry", names(first(wellKnown)), seven)
	equal(t, "a registry entry", names(first("/skills")), seven)
	equal(t, "an expanded entry", names(first("/skills?expand=publisher")), strings.Replace(seven, "name", "name publisher", 1))
	equal(t, "a publisher", names(first("/skills?id=own&expand=publisher")["publisher"]), "expires_at name peer_id presence renewed_at")
	equal(t, "a mirror", names(first("/skills?id=mirrored&expand=publisher")["publisher"]), "expires_at mirrored name peer_id presence renewed_at")
	s.get("/skills?id=mirrored&expand=details").want(t, 200, `"tags":[],"edition":"1.0.0","link":true,"signed":false,"mirrored":true`)
}

func TestBadQueriesSayWhy(t *testing.T) {
	s := newSite(t, node.Config{}, Options{})
	for target, mention := range map[string]string{
		"/skills?typ=api":                        "type, id, q, tag, publisher, verified, limit, cursor, expand",
		"/skills?%ff=1":                          "unknown parameter",
		"/skills?type=API":                       "knowledge",
		"/skills?type=api&type=task":             "given once",
		"/skills?limit=0":                        "from 1 up",
		"/skills?limit=-1":                       "from 1 up",
		"/skills?limit=ten":                      "ten",
		"/skills?limit=99999999999999999999":     "whole number",
		"/skills?cursor=nonsense":                "next_cursor",
		"/skills?verified=yes":                   "true or false",
		"/skills?expand=all":                     "publisher",
		"/skills?publisher=me":                   "peer id",
		"/skills?q=50%":                          "percent-encode",
		"/skills?q=" + strings.Repeat("+", 8193): "8 KiB",
		wellKnown + "?type=api&type=api":         "given once",
		"/events?q=text":                         "unknown parameter",
		wellKnown + "?type=tool":                 "plugin",
	} {
		s.get(target).want(t, 400, mention, `"details":[{"path":`)
	}
	s.get(wellKnown+"?_=123&type=api").want(t, 200)
}

func TestUnknownRoutesAndMethods(t *testing.T) {
	s := newSite(t, node.Config{}, Options{})
	for _, path := range []string{"/nothing", "//skills", "/skills//", "/skills/a", "/peers/x", "/peers/x/skills/a/descriptor.json", "/ui/none.js", "/.well-known/fayid"} {
		s.get(path).want(t, 404)
	}
	for path, allow := range map[string]string{"/skills": "GET, HEAD", "/skills/a": "GET, HEAD, PUT, DELETE", "/mcp": "POST", "/": "GET, HEAD"} {
		equal(t, "Allow", s.do(http.MethodPatch, path, "").want(t, 405).header.Get("Allow"), allow)
	}
	s.do(http.MethodPost, "/mcp", "{}", "Content-Type: text/plain").want(t, 415)
}

func TestHeadHasTheHeadersOfGet(t *testing.T) {
	now := time.Now() // fixed, since the renewal that follows a change shows in /network
	s := newSite(t, node.Config{Now: func() time.Time { return now }}, Options{})
	s.publish(t, public("a"))
	for _, path := range []string{wellKnown, "/skills", "/skills/a/descriptor.json", "/status", "/network", "/healthz", "/openapi.json", "/", "/nothing"} {
		want := s.get(path)
		want.body = ""
		equal(t, "HEAD "+path, s.do(http.MethodHead, path, "").String(), want.String())
	}
	equal(t, "the type of events", s.do(http.MethodHead, "/events", "").header.Get("Content-Type"), "text/event-stream")
}

func TestPublishing(t *testing.T) {
	s := newSite(t, node.Config{}, Options{})
	put := func(target, body string) reply {
		return s.do(http.MethodPut, target, body, s.asOwner(), "Content-Type: application/x-www-form-urlencoded")
	}
	a := string(public("a").JSON())
	put("/skills/a", "\ufeff"+a).want(t, 201, local+"/skills/a/descriptor.json")
	put("/skills/a?lease=1h", a).want(t, 200)
	put("/skills/b", a).want(t, 400, `"path":"/id"`)
	put("/skills/a?lease=60", a).want(t, 400, "90s")
	put("/skills/a?lease=0s", a).want(t, 400)
	put("/skills/a?leese=1h", a).want(t, 400, "lease")
	put("/skills/..", a).want(t, 400)
	put("/skills/a", "").want(t, 400)
	put("/skills/a", strings.Replace(a, `"api"`, `"tool"`, 1)).want(t, 400, `"path":"/capability_type"`)
	put("/skills/a", strings.Replace(a, `"1.0.0"`, `"2.0.0"`, 1)).want(t, 422)

	put("/skills/link", linkIndex(t, "link", "other")).want(t, 400, "2 entries")
	put("/skills/link", linkIndex(t, "other")).want(t, 400, "/skills/0/id")
	put("/skills/link", linkIndex(t, "link")).want(t, 201, "https://elsewhere.test/link")
	equal(t, "Location", s.get("/skills/link/descriptor.json").want(t, 404, "https://elsewhere.test/link").header.Get("Location"), "")

	s.get("/skills").wantIDs(t, "a", "link")
	put("/skills/a?lease=20ms", a)
	testkit.Eventually(t, func() error {
		if ids := s.get("/skills").list(t).ids(); len(ids) != 1 {
			return fmt.Errorf("listed: %q", ids)
		}
		return nil
	})
	s.do(http.MethodDelete, "/skills/a", "", s.asOwner()).want(t, 404)
	must(t, s.Close())
	put("/skills/a", a).want(t, 503)
}

func TestNotReadyUntilJoined(t *testing.T) {
	gone := newSite(t, node.Config{Listen: []string{"/ip4/127.0.0.1/tcp/0"}}, Options{})
	addrs := gone.Addrs()
	must(t, gone.Close())
	s := newSite(t, node.Config{Peers: addrs}, Options{})
	s.get("/healthz").want(t, 200)
	s.get("/readyz").want(t, 503)
	s.get("/skills").want(t, 200, `"complete":false`)
}

func TestBackupNeedsADataFolder(t *testing.T) {
	s := newSite(t, node.Config{}, Options{})
	s.get("/backup", s.asOwner()).want(t, 404, "no data folder")
}

func TestAFinalSlashChangesNothing(t *testing.T) {
	s := newSite(t, node.Config{}, Options{})
	s.publish(t, public("a"), public("a/"))
	for _, path := range []string{"/skills", "/mcp", "/v0.1/servers"} {
		equal(t, path+"/", s.get(path+"/").String(), s.get(path).String())
	}
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	s.do(http.MethodPost, "/mcp/", ping, "Content-Type: application/json", "Accept: application/json, text/event-stream").want(t, 200, `"result"`)
	s.do(http.MethodDelete, "/skills/a/", "", s.asOwner()).want(t, 204)
	s.get("/skills/a/descriptor.json").want(t, 200)
}
