package httpbridge

import (
	"cmp"
	"context"
	_ "embed"
	"net/http"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/internal/view/agentcard"
	"github.com/skillnode/skillnode/internal/view/registry"
	"github.com/skillnode/skillnode/internal/view/skillindex"
	"github.com/skillnode/skillnode/internal/view/ssp"
)

// A handler returns an error only if it has sent nothing.
type handler func(*call) error

type route struct {
	method    string // GET takes HEAD too
	name      string // its path in the manual, the OpenAPI description and the metrics
	pattern   pattern
	audience  audience
	serve     handler
	errorBody func(*view.Error) any
}

// routes are tried in order. The last one takes what no other does.
type routes []*route

func (b *bridge) newRoutes(version string) (table routes) {
	// with returns a function that adds routes whose refusals have that body.
	with := func(errorBody func(*view.Error) any) func(string, string, audience, handler) {
		return func(method, path string, to audience, serve handler) {
			table = append(table, &route{method, nameOf(path), parsePattern(path), to, serve, errorBody})
		}
	}
	underEachBase := func(path string, render view.Func, errorBody func(*view.Error) any) {
		for _, base := range allBases(b.node.PeerID()) {
			table = append(table, base.route(path, b.views.of(render), errorBody))
		}
	}
	provider, index, servers, stopping := ssp.NewProvider(b.node), skillindex.New(), registry.New(), newShutdowns()
	monitor := monitor{node: b.node, version: version, readers: b.gate.readers, views: []disputer{index, servers}}

	underEachBase("/.well-known/agent-skills/index.json", index.Archives, ssp.Refusal)
	underEachBase("/.well-known/agent-skills/{name}/skill.zip", index.Archive, ssp.Refusal)
	underEachBase("/.well-known/skills/index.json", index.Files, ssp.Refusal)
	underEachBase("/.well-known/skills/{name}/{path...}", index.File, ssp.Refusal)
	underEachBase("/v0.1/servers", servers.Servers, registry.Refusal)
	underEachBase("/v0.1/servers/{name...}/versions", servers.Versions, registry.Refusal)
	underEachBase("/v0.1/servers/{name...}/versions/{version}", servers.Version, registry.Refusal)
	underEachBase("/openapi.yaml", registry.OpenAPI, registry.Refusal)
	table = append(table, oneSkill.route("/.well-known/agent-card.json", b.views.of(agentcard.Card), ssp.Refusal))

	add := with(ssp.Refusal)
	add("GET", "/.well-known/skill-sharing", ownSkills, onlyParameter("type", b.views.of(provider.Index)))
	add("GET", "/.well-known/fayid", everyone, b.views.of(provider.Keys))
	add("GET", "/skills", members, b.views.of(provider.Registry))
	add("GET", "/skills/{id}/files/{path...}", ownSkills, b.views.of(provider.OwnFile))
	add("GET", "/peers/{peer}/skills/{id}/files/{path...}", members, b.views.of(provider.PeerFile))
	add("GET", "/peers/{peer}/skills/{id}/sha256/{hash}", members, b.views.of(provider.FileWithHash))
	add("GET", "/skills/{id...}/native.json", ownSkills, b.views.of(provider.OwnNative))
	add("GET", "/peers/{peer}/skills/{id...}/native.json", members, b.views.of(provider.PeerNative))
	add("GET", "/skills/{id...}/descriptor.json", ownSkills, b.views.of(provider.OwnDescriptor))
	add("GET", "/peers/{peer}/skills/{id...}/descriptor.json", members, b.views.of(provider.PeerDescriptor))
	add("GET", "/skills/{path...}", ownSkills, b.views.of(provider.OwnDescriptorAt))
	table[len(table)-1].name = "/skills/{id}/descriptor.json"
	add("GET", "/peers/{peer}/presence", members, getPresence)
	add("PUT", "/skills/{id...}", tokenHolders, putSkill)
	add("DELETE", "/skills/{id...}", tokenHolders, deleteSkill)
	add("GET", "/events", members, serveEvents(b.gate, stopping))
	add("GET", "/status", members, monitor.getStatus)
	add("GET", "/network", members, b.views.of(monitor.network))
	add("GET", "/healthz", everyone, monitor.getHealth)
	add("GET", "/readyz", everyone, monitor.getReadiness)
	add("GET", "/metrics", members, b.metrics.get)
	add("GET", "/openapi.json", members, b.views.of(openAPI))
	add("GET", "/tokens", owner, getTokens)
	add("POST", "/tokens", owner, postToken)
	add("DELETE", "/tokens/{name...}", owner, deleteToken)
	add("GET", "/members", members, getMembers)
	add("POST", "/members", owner, postMember)
	add("DELETE", "/members/{name}", owner, deleteMember)
	add("PUT", "/members/{name}/groups", owner, putGroups)
	add("DELETE", "/team", owner, deleteTeam)
	add("GET", "/log", owner, getLog)
	add("GET", "/approvals", owner, getApprovals)
	add("POST", "/approvals", owner, postApproval)
	add("GET", "/backup", owner, serveBackup(b.logger))
	mcp := newMCPRoutes(version, b.gate, stopping)
	add("POST", "/mcp", members, mcp.postNetwork)
	add("POST", "/peers/{peer}/mcp/{server}", callers, mcp.postOffered)
	add("GET", "/peers/{peer}/mcp/{server}", callers, mcp.getOffered)
	add("POST", "/peers/{peer}/skills/{id...}/call", callers, serveInvocation(stopping))
	add("POST", "/calls", callers, serveCall(stopping))
	add("GET", "/", everyone, servePage) // the page holds no data, and asks for a token itself
	add("GET", "/ui/{file...}", everyone, servePage)
	explain := func(c *call) error { return table.explainMismatch(c) }
	return append(table, &route{"other", "other", pattern{}, members, explain, ssp.Refusal})
}

func nameOf(path string) string { return strings.ReplaceAll(path, "...", "") }

// A match is a route that takes a request, and the values of its variables.
type match struct {
	*route
	vars map[string]string
}

// match returns every route that takes a request, and at least one.
func (rs routes) match(method, escapedPath string) (matches []match) {
	if method == http.MethodHead {
		method = http.MethodGet
	}
	segments := segmentsOf(escapedPath)
	for _, r := range rs {
		if r.method != method {
			continue
		}
		if vars, ok := r.pattern.match(segments); ok {
			matches = append(matches, match{r, vars})
		}
	}
	if matches == nil {
		return []match{{route: rs[len(rs)-1]}}
	}
	return matches
}

// serveFirst answers with the first match that has something at the path, or else refuses as the first does.
// A path can be read in several ways, since an id's slashes need not be escaped.
func serveFirst(c *call, matches []match) (refusal error) {
	for _, m := range matches {
		if m.audience != matches[0].audience { // which is whom the gate admitted
			continue
		}
		c.Vars = m.vars
		err := m.serve(c)
		if err == nil || !isAbsence(err) {
			return err
		}
		refusal = cmp.Or(refusal, err)
	}
	return refusal
}

func (rs routes) explainMismatch(c *call) error {
	var methods []string
	segments := segmentsOf(c.escapedPath)
	for _, r := range rs {
		if _, ok := r.pattern.match(segments); ok {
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
