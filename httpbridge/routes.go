package httpbridge

import (
	"net/http"
	"slices"
	"strings"
)

type route struct {
	method   string // GET takes HEAD too
	pattern  string
	audience audience
	serve    func(*call) error

	number int // its place in routes.all
}

// routes matches decoded paths as they are. http.ServeMux would clean
// them and redirect, and an id may hold doubled slashes and dot segments.
type routes struct {
	all      []*route
	exact    map[string][]*route
	subtrees []subtree
	unknown  *route
}

type subtree struct {
	prefix string
	routes []*route
}

func (b *bridge) newRoutes() *routes {
	page := b.webPage() // it holds no data, and asks for a token itself
	return indexRoutes([]*route{
		{method: http.MethodGet, pattern: "/.well-known/skill-sharing", audience: everyone, serve: b.getIndex},
		{method: http.MethodGet, pattern: "/.well-known/fayid", audience: everyone, serve: b.getKeys},
		{method: http.MethodGet, pattern: "/skills", audience: members, serve: b.getRegistry},
		{method: http.MethodGet, pattern: "/skills/{id}/descriptor.json", audience: everyone, serve: b.getOwnDescriptor},
		{method: http.MethodPut, pattern: "/skills/{id}", audience: tokenHolders, serve: b.putSkill},
		{method: http.MethodDelete, pattern: "/skills/{id}", audience: tokenHolders, serve: b.deleteSkill},
		{method: http.MethodGet, pattern: "/peers/{peer}/skills/{id}/descriptor.json", audience: members, serve: b.getPeerDescriptor},
		{method: http.MethodGet, pattern: "/events", audience: members, serve: b.getEvents},
		{method: http.MethodGet, pattern: "/status", audience: members, serve: b.getStatus},
		{method: http.MethodGet, pattern: "/network", audience: members, serve: b.getNetwork},
		{method: http.MethodGet, pattern: "/healthz", audience: everyone, serve: b.getHealth},
		{method: http.MethodGet, pattern: "/readyz", audience: everyone, serve: b.getReadiness},
		{method: http.MethodGet, pattern: "/metrics", audience: members, serve: b.getMetrics},
		{method: http.MethodGet, pattern: "/openapi.json", audience: members, serve: b.getOpenAPI},
		{method: http.MethodGet, pattern: "/tokens", audience: owner, serve: b.getTokens},
		{method: http.MethodPost, pattern: "/tokens", audience: owner, serve: b.postToken},
		{method: http.MethodDelete, pattern: "/tokens/{name}", audience: owner, serve: b.deleteToken},
		{method: http.MethodGet, pattern: "/backup", audience: owner, serve: b.getBackup},
		{method: http.MethodPost, pattern: "/mcp", audience: members, serve: b.mcp()},
		{method: http.MethodGet, pattern: "/", audience: everyone, serve: page},
		{method: http.MethodGet, pattern: "/ui/{file}", audience: everyone, serve: page},
	})
}

func indexRoutes(table []*route) *routes {
	rs := &routes{exact: map[string][]*route{}}
	rs.unknown = &route{method: "other", pattern: "other", audience: members, serve: rs.explainMismatch}
	rs.all = slices.Concat(table, []*route{rs.unknown})
	for number, r := range rs.all {
		r.number = number
	}
	for _, r := range table {
		prefix, _, hasVariable := strings.Cut(r.pattern, "{")
		if !hasVariable {
			rs.exact[prefix] = append(rs.exact[prefix], r)
		} else if i := slices.IndexFunc(rs.subtrees, func(s subtree) bool { return s.prefix == prefix }); i >= 0 {
			rs.subtrees[i].routes = append(rs.subtrees[i].routes, r)
		} else {
			rs.subtrees = append(rs.subtrees, subtree{prefix, []*route{r}})
		}
	}
	return rs
}

func (rs *routes) at(path string) []*route {
	if found := rs.exact[path]; found != nil {
		return found
	}
	for _, s := range rs.subtrees {
		if len(path) > len(s.prefix) && strings.HasPrefix(path, s.prefix) {
			return s.routes
		}
	}
	return nil
}

func (rs *routes) match(method, path string) *route {
	if method == http.MethodHead {
		method = http.MethodGet
	}
	for _, r := range rs.at(path) {
		if r.method == method {
			return r
		}
	}
	return rs.unknown
}

func (rs *routes) explainMismatch(c *call) error {
	var methods []string
	for _, r := range rs.at(c.path) {
		if methods = append(methods, r.method); r.method == http.MethodGet {
			methods = append(methods, http.MethodHead)
		}
	}
	if methods == nil {
		return errNoRoute
	}
	allow := strings.Join(methods, ", ")
	c.w.Header().Set("Allow", allow)
	return refusalf(http.StatusMethodNotAllowed, "this route does not take %.20q; use %s", c.r.Method, allow)
}
