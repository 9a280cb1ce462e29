package httpbridge

import (
	"context"
	_ "embed"
	"net/http"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/internal/view/ssp"
)

// A handler returns an error only if it has sent nothing.
type handler func(*call) error

type route struct {
	method    string // GET takes HEAD too
	pattern   string
	audience  audience
	serve     handler
	errorBody func(*view.Error) any

	prefix string // of the pattern, up to its first variable other than {peer}
	exact  bool   // it has no such variable
	suffix string // that follows the variable, if a path must have it
}

// routes matches decoded paths as they are. http.ServeMux would clean them and redirect,
// and an id may hold doubled slashes and dot segments. The last route takes what no other does.
type routes []*route

func (b *bridge) newRoutes(version string) (table routes) {
	// with returns a function that adds routes whose refusals have that body.
	with := func(errorBody func(*view.Error) any) func(string, string, audience, handler) {
		return func(method, pattern string, to audience, serve handler) {
			prefix, rest, variable := strings.Cut(withoutPeer(pattern), "{")
			_, suffix, _ := strings.Cut(rest, "}")
			if suffix == "/descriptor.json" { // these routes also take the paths of the skills folder
				suffix = ""
			}
			table = append(table, &route{method, pattern, to, serve, errorBody, prefix, !variable, suffix})
		}
	}
	provider, monitor, stopping := &ssp.Provider{Node: b.node}, monitor{b.node, version}, newShutdowns()

	add := with(ssp.Refusal)
	add("GET", "/.well-known/skill-sharing", everyone, onlyParameter("type", b.views.of(provider.Index)))
	add("GET", "/.well-known/fayid", everyone, b.views.of(provider.Keys))
	add("GET", "/skills", members, b.views.of(provider.Registry))
	add("GET", "/skills/{id}/native.json", everyone, b.views.of(provider.OwnNative))
	add("GET", "/peers/{peer}/skills/{id}/native.json", members, b.views.of(provider.PeerNative))
	add("GET", "/skills/{id}/descriptor.json", everyone, b.views.of(provider.OwnDescriptor))
	add("GET", "/peers/{peer}/skills/{id}/descriptor.json", members, b.views.of(provider.PeerDescriptor))
	add("GET", "/peers/{peer}/presence", members, getPresence)
	add("PUT", "/skills/{id}", tokenHolders, putSkill)
	add("DELETE", "/skills/{id}", tokenHolders, deleteSkill)
	add("GET", "/events", members, serveEvents(b.gate, stopping))
	add("GET", "/status", members, monitor.getStatus)
	add("GET", "/network", members, b.views.of(monitor.network))
	add("GET", "/healthz", everyone, monitor.getHealth)
	add("GET", "/readyz", everyone, monitor.getReadiness)
	add("GET", "/metrics", members, b.metrics.get)
	add("GET", "/openapi.json", members, b.views.of(openAPI))
	add("GET", "/tokens", owner, getTokens)
	add("POST", "/tokens", owner, postToken)
	add("DELETE", "/tokens/{name}", owner, deleteToken)
	add("GET", "/backup", owner, serveBackup(b.logger))
	add("POST", "/mcp", members, serveMCP(version, stopping))
	add("GET", "/", everyone, servePage) // the page holds no data, and asks for a token itself
	add("GET", "/ui/{file}", everyone, servePage)
	add("other", "other", members, func(c *call) error { return table.explainMismatch(c) })
	return table
}

// withoutPeer blanks the peer in a path or pattern under /peers/, so that routes can differ in what follows it.
func withoutPeer(path string) string {
	peer, rest := cutPeer(path)
	if peer == "" {
		return path
	}
	return "/peers/*/" + rest
}

func cutPeer(path string) (peer, rest string) {
	if under, ok := strings.CutPrefix(path, "/peers/"); ok {
		peer, rest, _ = strings.Cut(under, "/")
	}
	return peer, rest
}

// covers takes a path withoutPeer, and lets any other variable take all the rest of it but the suffix.
func (r *route) covers(path string) bool {
	if r.exact {
		return path == r.prefix
	}
	return len(path) > len(r.prefix)+len(r.suffix) && strings.HasPrefix(path, r.prefix) && strings.HasSuffix(path, r.suffix)
}

func (rs routes) match(method, path string) *route {
	if method == http.MethodHead {
		method = http.MethodGet
	}
	path = withoutPeer(path)
	for _, r := range rs {
		if r.method == method && r.covers(path) {
			return r
		}
	}
	return rs[len(rs)-1]
}

func (rs routes) explainMismatch(c *call) error {
	var methods []string
	for _, r := range rs {
		if r.covers(withoutPeer(c.Path)) {
			methods = append(methods, strings.Replace(r.method, "GET", "GET, HEAD", 1))
		}
	}
	if methods == nil {
		return view.ErrNoRoute
	}
	allow := strings.Join(slices.Compact(methods), ", ")
	c.w.Header().Set("Allow", allow)
	return view.Errorf(http.StatusMethodNotAllowed, "this route does not take %.20q; use %s", c.r.Method, allow)
}

// onlyParameter passes over all other parameters, as the static site that a node replaces
// would. They are dropped before the cache, or each could make the node sign its index anew.
func onlyParameter(name string, next handler) handler {
	return func(c *call) error {
		pairs := slices.DeleteFunc(strings.Split(c.Query, "&"), func(pair string) bool { return !strings.HasPrefix(pair, name+"=") })
		c.Query = strings.Join(pairs, "&")
		return next(c)
	}
}

// openAPIText names its server by a relative URL, which is right wherever the bridge is mounted.
//
//go:embed openapi.json
var openAPIText []byte

func openAPI(context.Context, *view.NodeReader, view.Request) (view.Document, error) {
	return view.Document{Body: openAPIText}, nil
}
