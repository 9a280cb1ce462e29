package probe

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testmcp"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/skill"
)

// guarded is an MCP server behind OAuth, whose metadata is at that path. An empty issuer is its own origin.
func guarded(t *testing.T, path, pointer, issuer string) string {
	server := testmcp.Streamable(testmcp.New("tides", "high"))
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		own, hasToken := "http://"+r.Host, r.Header.Get("Authorization") == "Bearer "+secret
		switch {
		case r.URL.Path == "/mcp" && hasToken:
			server.ServeHTTP(w, r)
		case r.URL.Path == "/mcp":
			w.Header().Set("WWW-Authenticate", fmt.Sprintf("Bearer resource_metadata=%q", strings.Replace(pointer, "OWN", own, 1)))
			w.WriteHeader(http.StatusUnauthorized)
		case hasToken:
			t.Errorf("%s got the token", r.URL)
		case r.URL.Path == path:
			fmt.Fprintf(w, `{"authorization_servers":[%q],"scopes_supported":["read"]}`, cmp.Or(issuer, own))
		case r.URL.Path == "/away":
			http.Redirect(w, r, issuer, http.StatusFound)
		case r.URL.Path == "/.well-known/oauth-authorization-server":
			fmt.Fprintf(w, `{"authorization_endpoint":"%s/authorize","token_endpoint":"%[1]s/token"}`, own)
		default:
			http.NotFound(w, r)
		}
	}) + "/mcp"
}

func TestAServerBehindOAuth(t *testing.T) {
	const usual = "/.well-known/oauth-protected-resource"
	elsewhere := serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("another origin was asked for %s", r.URL) })
	wantFailure(t, upstream.Target{URL: guarded(t, "/meta", "OWN/meta", "")}, "401", "needs a sign-in")
	wantFailure(t, upstream.Target{URL: guarded(t, usual, "", elsewhere)}, "401", "needs a sign-in")
	wantFailure(t, upstream.Target{URL: guarded(t, "/none", elsewhere, "")}, "401", "credentials in a header")
	wantFailure(t, upstream.Target{URL: guarded(t, "/none", "OWN/away", elsewhere)}, "401", "credentials in a header")

	for url, words := range map[string][]string{
		guarded(t, usual+"/mcp", "", ""): {`"type":"oauth2"`, `/authorize"`, `/token"`, `"scopes":{"read":""}`},
		guarded(t, usual, "", elsewhere): {`"type":"custom"`, "OAuth 2.0", elsewhere},
		guarded(t, "/none", "", ""):      {`"type":"api_key"`},
	} {
		target := upstream.Target{URL: url, Header: http.Header{"Authorization": {"Bearer " + secret}}}
		documents, err := Read(t.Context(), target, nil)
		testkit.Must(t, err)
		result, err := convert.Convert(target, documents...)
		testkit.Must(t, err)
		descriptor, err := skill.ParseDescriptor(result.Skills[0].Descriptor)
		testkit.Must(t, err)
		testkit.WantEqual(t, "access", descriptor.Access, skill.Restricted)
		testkit.WantMention(t, string(descriptor.JSON()), words...)
	}
}
