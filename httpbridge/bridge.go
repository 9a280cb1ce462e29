// Package httpbridge serves a node over HTTP, as a Skill Sharing Protocol
// provider for its own skills and as a registry for the whole network's.
//
//	mux.Handle("/agents/", http.StripPrefix("/agents", httpbridge.New(n, httpbridge.Options{})))
//
// The routes are described in docs/reference/http.md and at /openapi.json.
package httpbridge

import (
	"cmp"
	"log/slog"
	"net/http"
	"time"

	"github.com/skillnode/skillnode/node"
)

// Options sets up a bridge. The zero value is safe.
type Options struct {
	// AllowHosts has further Host values to answer, besides loopback names, IP addresses and the
	// host of the node's public URL. Refusing the rest keeps out web pages that rebind their DNS name.
	AllowHosts []string
	// AllowOrigins has the origins, such as https://example.com, whose web pages may read. "*" is all of them.
	AllowOrigins []string
	// RequireToken leaves a caller without credentials only the node's keys and health, the web
	// page's static files and, unless the network is closed, the node's own public skills.
	RequireToken bool
	// RequireTokenFor does the same for each request for which it returns true.
	RequireTokenFor func(*http.Request) bool
	// AllowCallsFor lets each request for which it returns true call the skills that it sees, with or without a token.
	AllowCallsFor func(*http.Request) bool
	// PublicIndex leaves those skills open in a closed network too.
	PublicIndex bool
	// Audience is who can read them through the bridge, for /status. Empty does not say.
	Audience node.Audience
	// ClosedAudience, unless empty, takes its place while the network is closed, as it may become by Node.Invite.
	ClosedAudience node.Audience
	// Authenticate takes the place of the node's tokens. The zero Grant is an anonymous caller, and
	// an error is answered with 401. An event stream calls it again before each event.
	Authenticate func(*http.Request) (node.Grant, error)
	// Logger hears of failures, and at debug level of refusals. Nil discards.
	Logger *slog.Logger
	// Version is the program's, for /status, /metrics and MCP clients.
	Version string
}

// bridge takes a request through the gate to its route, and answers for a route that fails.
type bridge struct {
	node    *node.Node
	logger  *slog.Logger
	gate    *gate
	routes  routes
	views   *views
	metrics *metrics

	// Each has its own, so that strangers can neither crowd out token holders nor watch them work.
	anonymous, credentialed *limits
}

// New returns the bridge of a node. To mount it under a path, wrap it in http.StripPrefix.
// The URLs in its answers start with the node's public URL, or else with the one that the client asked for.
func New(n *node.Node, opts Options) http.Handler {
	b := &bridge{
		node: n, logger: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)), gate: newGate(n, opts),
		views: &views{node: n, prepared: newPrepared(preparedBudget)}, metrics: newMetrics(n, opts.Version),
		anonymous: newLimits(), credentialed: newLimits(),
	}
	b.routes = b.newRoutes(opts.Version)
	b.metrics.track(b.routes)
	return b
}

func (b *bridge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	started := time.Now()
	c := newCall(w, r, b.node)
	matches := b.routes.match(r.Method, c.escapedPath)
	route := matches[0].route
	if err := b.serve(c, matches); err != nil {
		b.refuse(c, route, err)
	}
	if !c.paced { // an answer without a body is written after we return
		c.allowWriting(writeWindow)
	}
	b.metrics.observe(c, route, time.Since(started))
}

func (b *bridge) serve(c *call, matches []match) error {
	if b.answerPreflight(c) {
		return nil
	}
	if err := b.gate.admit(c, matches[0].audience); err != nil {
		return err
	}
	c.limits = b.anonymous
	if c.credentialed() {
		c.limits = b.credentialed
	}
	connections.countRequest(c, +1)
	defer connections.countRequest(c, -1)
	return serveFirst(c, matches)
}

// refuse sends the route's error body. A handler returns an error only if it has sent nothing.
func (b *bridge) refuse(c *call, route *route, err error) {
	refusal := refusalFor(err)
	if refusal.Status == 0 {
		b.logger.Error("a request failed", "route", route.name, "error", err)
		refusal.Status = http.StatusServiceUnavailable
		if !c.grant.Owner {
			refusal.Message = "the node could not answer; its log says why"
		}
	}
	h := c.w.Header()
	switch refusal.Status {
	case http.StatusUnauthorized:
		h.Set("WWW-Authenticate", `Bearer realm="skillnode"`)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		h.Set("Retry-After", "1")
	}
	if c.r.ContentLength != 0 && c.r.ProtoMajor == 1 {
		h.Set("Connection", "close") // or net/http would wait for the rest of the body before it answers
	}
	reason := cmp.Or(refusal.Reason, reasons[refusal.Status], "invalid")
	b.metrics.refused(c, reason)
	// The path, the query and the message stay out of the log: a client may have put a token in them.
	b.logger.Debug("request refused", "route", route.name, "status", refusal.Status, "reason", reason, "client", c.r.RemoteAddr)
	_ = c.sendJSON(refusal.Status, route.errorBody(refusal)) // strings and numbers always encode
}
