package httpbridge

import (
	"net/http"
	"slices"
	"testing"

	"github.com/skillnode/skillnode/node"
)

func TestOnlyAllowedOriginsReadAndNoneWrites(t *testing.T) {
	const page, other = "https://page.test", "https://other.test"
	for _, c := range []struct {
		allowed      []string
		origin, want string
	}{{nil, page, ""}, {[]string{"https://Page.test/"}, page, page}, {[]string{page}, other, ""}, {[]string{"*"}, other, "*"}} {
		s := newSite(t, node.Config{}, Options{AllowOrigins: c.allowed, RequireToken: true})
		origin := "Origin: " + c.origin
		allows := func(r reply) string { return r.header.Get("Access-Control-Allow-Origin") }
		preflight := func(method, path string) reply {
			return s.do(http.MethodOptions, path, "", origin, "Access-Control-Request-Method: "+method)
		}
		for _, r := range []reply{s.get(servers, origin), s.get("/skills", origin, s.asOwner()), s.get("/skills", origin), preflight("GET", "/fleet"+servers)} {
			equal(t, "the allowed origin", allows(r), c.want)
			equal(t, "it varies by origin", slices.Contains(r.header["Vary"], "Origin"), c.allowed != nil)
		}
		equal(t, "a preflight succeeds", preflight("GET", "/fleet"+servers).status == 204, c.want != "")
		for _, r := range []reply{
			preflight("PUT", "/skills/a"), preflight("POST", "/mcp"), preflight("GET", "/backup"), preflight("GET", "http://rebound.test/skills"),
			s.get("/tokens", origin, s.asOwner()), s.do(http.MethodDelete, "/skills/a", "", origin, s.asOwner()).want(t, 403),
		} {
			equal(t, "the allowed origin", allows(r), "")
		}
	}
}
