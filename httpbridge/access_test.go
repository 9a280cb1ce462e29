package httpbridge

import (
	"bytes"
	"errors"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

func TestWhoSeesAndChangesWhat(t *testing.T) {
	s := newSite(t, node.Config{DataDir: t.TempDir()}, Options{})
	s.publish(t, eachAccess()...)
	reader, agent := s.newToken(t, "reader", ""), s.newToken(t, "agent", "team.")
	open, all := []string{"public", "restricted"}, []string{"private", "public", "restricted"}
	for _, caller := range []struct {
		header                          string
		sees                            []string
		private, inside, outside, admin int
	}{
		{s.asOwner(), all, 200, 201, 201, 200},
		{"", open, 404, 401, 401, 401},
		{reader, all, 200, 403, 403, 403},
		{strings.Replace(reader, "Authorization: Bearer", "X-API-Key:", 1), all, 200, 403, 403, 403},
		{strings.Replace(agent, "Bearer", "bearer", 1), all, 200, 201, 403, 403},
	} {
		s.get(wellKnown, caller.header).wantIDs(t, caller.sees...)
		s.get("/skills", caller.header).wantIDs(t, caller.sees...)
		equal(t, "the count", decode[view.Status](t, s.get("/status", caller.header)).Skills.Own, len(caller.sees))
		equal(t, "private over MCP", strings.Contains(s.callTool("find_skills", "{}", caller.header).want(t, 200).body, "Skill private"), caller.private == 200)
		s.get("/skills/restricted/descriptor.json", caller.header).want(t, 200)
		s.get("/skills/private/descriptor.json", caller.header).want(t, caller.private)
		s.get("/peers/"+s.PeerID()+"/skills/private/descriptor.json", caller.header).want(t, caller.private)
		s.get("/tokens", caller.header).want(t, caller.admin)
		s.get("/backup", caller.header).want(t, caller.admin)
		for id, status := range map[string]int{"team.a": caller.inside, "other.a": caller.outside} {
			s.do(http.MethodPut, "/skills/"+id, string(public(id).JSON()), caller.header).want(t, status)
			if status == 201 {
				status = 204
			}
			s.do(http.MethodDelete, "/skills/"+id, "", caller.header).want(t, status)
		}
	}
	s.do(http.MethodPut, "/skills/team.a", string(public("other.a").JSON()), agent).want(t, 400)
	s.do(http.MethodPost, "/tokens", `{"name":"more"}`, agent).want(t, 403)
	s.do(http.MethodDelete, "/tokens/reader", "", agent).want(t, 403)
}

func TestWrongCredentialsAreNeverAnonymous(t *testing.T) {
	var log bytes.Buffer
	s := newSite(t, node.Config{}, Options{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	revoked := s.newToken(t, "revoked", "")
	s.get("/skills", revoked).want(t, 200)
	s.do(http.MethodDelete, "/tokens/revoked", "", s.asOwner()).want(t, 204)
	for _, headers := range [][]string{
		{revoked}, {bearer("skn_wrong")}, {bearer("")}, {"X-API-Key: "}, {"Authorization: Basic " + s.OwnerToken()}, {"Authorization: " + s.OwnerToken()},
		{s.asOwner(), "X-API-Key: skn_wrong"}, {bearer("skn_wrong"), s.asOwner(), s.asOwner()},
	} {
		for _, path := range []string{wellKnown, "/skills", "/healthz", "/events", "/nothing"} {
			r := s.get(path, headers...).want(t, 401).lacks(t, "skn_")
			equal(t, "the challenge", r.header.Get("WWW-Authenticate"), `Bearer realm="skillnode"`)
		}
	}
	s.get("/skills?token="+s.OwnerToken()).want(t, 400)
	s.do(http.MethodDelete, "/tokens/"+s.OwnerToken(), "", s.asOwner()).want(t, 404)
	reply{status: 200, body: log.String()}.want(t, 200, "wrong_token").lacks(t, "skn_")
}

func TestRequireToken(t *testing.T) {
	s := newSite(t, node.Config{PublicURL: publicURL}, Options{RequireToken: true})
	s.publish(t, eachAccess()...)
	for _, path := range []string{wellKnown, "/skills/public/descriptor.json", "/.well-known/fayid", "/healthz", "/readyz", "/", "/ui/icon.svg"} {
		s.get(path).want(t, 200)
	}
	reader := s.newToken(t, "reader", "")
	for _, path := range []string{"/skills", "/status", "/metrics", "/events", "/network", "/openapi.json", "/peers/" + s.PeerID() + "/skills/public/descriptor.json"} {
		s.do(http.MethodHead, path, "", reader).want(t, 200)
		s.get(path).want(t, 401)
	}
	s.callTool("find_skills", "{}").want(t, 401)
	r := s.callTool("get_skill", `{"id":"private"}`, reader).want(t, 200, publicURL+"/skills/private/descriptor.json", publicURL+"/call")
	equal(t, "Cache-Control", r.header.Get("Cache-Control"), "private, no-store")
}

func TestCallersOwnAuthentication(t *testing.T) {
	s := newSite(t, node.Config{}, Options{Authenticate: func(r *http.Request) (node.Grant, error) {
		switch r.Header.Get("Cookie") {
		case "":
			return node.Grant{}, nil
		case "user=admin":
			return node.Grant{Owner: true}, nil
		}
		return node.Grant{Private: true}, errors.New("no session " + r.Header.Get("Cookie"))
	}})
	s.publish(t, eachAccess()...)
	s.get("/skills", "Cookie: user=admin").wantIDs(t, "private", "public", "restricted")
	s.get("/skills", s.asOwner()).wantIDs(t, "public", "restricted")
	s.get("/skills", "Cookie: user=guess").want(t, 401).lacks(t, "guess")
	equal(t, "Cache-Control", s.get("/skills").header.Get("Cache-Control"), "private, no-cache")

	s.handler = http.StripPrefix("/in", s.handler)
	body := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_skill","arguments":{"id":"private"}}}`
	s.do(http.MethodPost, "/in/mcp", body, "Cookie: user=admin", "Content-Type: application/json", "Accept: application/json, text/event-stream").
		want(t, 200, local+"/in/skills/private/descriptor.json")
}

func TestOtherSitesPagesAreKeptOut(t *testing.T) {
	s := newSite(t, node.Config{PublicURL: publicURL + ":8443"}, Options{AllowHosts: []string{"Bridge.Test:7470"}})
	for _, host := range []string{"localhost:1", "LOCALHOST.", "app.localhost", "192.0.2.1", "[::1]:7470", "skills.test", "bridge.test"} {
		s.get("http://"+host+"/skills").want(t, 200)
	}
	for _, host := range []string{"rebound.test:7470", "localhost.rebound.test", "127.0.0.1.rebound.test", "notlocalhost", "a.skills.test", "[::1%25any.text]"} {
		s.get("http://"+host+"/skills", s.asOwner()).want(t, 403, "--allow-host")
	}
	const foreign = "Origin: https://other.test"
	put := func(headers ...string) reply {
		return s.do(http.MethodPut, "/skills/a", string(public("a").JSON()), append(headers, s.asOwner())...)
	}
	put(foreign).want(t, 403)
	put("Origin: http://127.0.0.1:8000", "Sec-Fetch-Site: same-site").want(t, 403)
	s.callTool("find_skills", "{}", foreign).want(t, 403)
	put("Origin: "+local).want(t, 201)
	put("Origin: "+publicURL+":8443").want(t, 200)
	for _, method := range []string{http.MethodGet, http.MethodOptions} {
		equal(t, "CORS headers", strings.Contains(s.do(method, "/skills", "", foreign).String(), "Access-Control"), false)
	}
}

func TestCacheHeaders(t *testing.T) {
	s := newSite(t, node.Config{PublicURL: publicURL}, Options{})
	s.publish(t, public("a"))
	for _, path := range []string{wellKnown, "/skills", "/skills/a/descriptor.json", "/.well-known/fayid", "/network"} {
		for caller, want := range map[string]string{"": "no-cache", s.asOwner(): "private, no-store"} {
			whole := s.get(path, caller).want(t, 200)
			unchanged := s.get(path, caller, "If-None-Match: "+whole.header.Get("ETag")).want(t, 304)
			for _, r := range []reply{whole, unchanged} {
				equal(t, "Cache-Control of "+path, r.header.Get("Cache-Control"), want)
				equal(t, "Vary", r.header.Get("Vary"), "Accept-Encoding, Authorization, X-API-Key, SSP-Supported-Versions")
				equal(t, "ETag", r.header.Get("ETag"), whole.header.Get("ETag"))
			}
		}
	}
	for _, path := range []string{"/status", "/metrics", "/readyz", "/tokens", "/skills/none/descriptor.json"} {
		equal(t, "Cache-Control of "+path, s.get(path).header.Get("Cache-Control"), "private, no-store")
	}
}

func TestMetricsHideWhatTokenHoldersDo(t *testing.T) {
	s := newSite(t, node.Config{}, Options{Version: "1.2.3"})
	s.publish(t, public("a"))
	s.get("/skills?type=none")
	// The scrapes count themselves.
	ours := regexp.MustCompile(`(?m)^skillnode_.*\n`)
	scrape := func() (text string) {
		for _, line := range ours.FindAllString(s.get("/metrics").body, -1) {
			if !strings.Contains(line, `route="/metrics"`) {
				text += line
			}
		}
		return text
	}
	before := scrape()
	secret := string(descriptor("secret", skill.API, skill.Private).JSON())
	s.do(http.MethodPut, "/skills/secret", secret, s.asOwner()).want(t, 201)
	s.do(http.MethodPut, "/skills/other", secret, s.asOwner()).want(t, 400)
	s.get("/skills/secret/descriptor.json", s.asOwner()).want(t, 200)
	equal(t, "the anonymous metrics", scrape(), before)

	s.get("/metrics", s.asOwner()).want(t, 200,
		`skillnode_skills{type="api"} 1`, "skillnode_peers 0", `skillnode_build_info{version="1.2.3"} 1`, "go_goroutines",
		`skillnode_http_refusals_total{caller="anonymous",reason="invalid"} 1`,
		`skillnode_http_request_duration_seconds_count{caller="token",method="PUT",route="/skills/{id}"} 2`,
	).lacks(t, "secret")
}
