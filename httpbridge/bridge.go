// Package httpbridge serves a node over HTTP, as a Skill Sharing Protocol
// provider for its own skills and as a registry for the whole network's.
//
//	mux.Handle("/agents/", http.StripPrefix("/agents", httpbridge.New(n, httpbridge.Options{})))
//
// The routes are described in docs/http.md and at /openapi.json.
package httpbridge

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skillnode/skillnode/node"
)

// Options sets up a bridge. The zero value is safe.
type Options struct {
	// AllowHosts has further Host values to answer, besides loopback names, IP addresses and the
	// host of the node's public URL. Refusing the rest keeps out web pages that rebind their DNS name.
	AllowHosts []string
	// RequireToken leaves a caller without credentials only the node's own index,
	// descriptors, keys and health, and the web page's static files.
	RequireToken bool
	// Authenticate takes the place of the node's tokens. The zero Grant is an anonymous caller, and
	// an error is answered with 401. An event stream calls it again before each event.
	Authenticate func(*http.Request) (node.Grant, error)
	// Logger hears of failures, and at debug level of refusals. Nil discards.
	Logger *slog.Logger
	// Version is the program's, for /status, /metrics and MCP clients.
	Version string
}

type bridge struct {
	node *node.Node
	opts Options

	hosts       map[string]bool
	crossOrigin *http.CrossOriginProtection
	routes      *routes
	headers     commonHeaders
	prepared    *prepared
	metrics     *metrics
	shutdowns   shutdowns
	compressors sync.Pool // of *gzip.Writer

	// Each has its own, so that strangers can neither crowd out token holders nor watch them work.
	anonymous, credentialed *capacity
}

// New returns the bridge of a node. To mount it under a path, wrap it in http.StripPrefix.
// The URLs in its answers start with the node's public URL, or else with the one that the client asked for.
func New(n *node.Node, opts Options) http.Handler {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	b := &bridge{
		node: n, opts: opts, headers: newCommonHeaders(), prepared: newPrepared(preparedBudget),
		anonymous: newCapacity(), credentialed: newCapacity(),
		shutdowns: shutdowns{servers: map[*http.Server]context.Context{}},
	}
	b.hosts, b.crossOrigin = trustedNames(opts.AllowHosts, n.PublicURL())
	b.routes = b.newRoutes()
	b.metrics = newMetrics(n, opts.Version, b.routes.all)
	return b
}

// A call is one request, and what is known of it.
type call struct {
	w    http.ResponseWriter
	r    *http.Request
	conn *gatheringConn // nil unless it came straight from Listen

	path  string // decoded, and relative to the bridge
	base  baseURL
	grant node.Grant
	// offersSigned is set for a client that offered edition 1.0 in SSP-Supported-Versions.
	offersSigned bool

	paced        bool         // the answer has a write deadline
	writingSince atomic.Int64 // in Unix nanoseconds; 0 between writes
}

func (c *call) credentialed() bool { return c.grant != node.Grant{} }

func (b *bridge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	started := time.Now()
	c := &call{w: w, r: r, path: r.URL.Path}
	c.conn, _ = r.Context().Value(connKey{}).(*gatheringConn)
	if !strings.HasPrefix(c.path, "/") { // the stripped prefix ended in a slash
		c.path = "/" + c.path
	}
	if r.ContentLength != 0 { // even a body that we never read is drained by net/http
		c.allowReading(started.Add(bodyGrace))
		c.allowWriting(writeWindow) // for 100 Continue
	}
	route := b.routes.match(r.Method, c.path)
	err := b.admit(c)
	if err == nil {
		err = b.dispatch(c, route)
	}
	if err != nil {
		b.refuse(c, route, err)
	}
	if !c.paced { // an answer without a body is written after we return
		c.allowWriting(writeWindow)
	}
	b.metrics.observe(c, route, time.Since(started))
}

// admit learns who is calling and by what URL, or why the request goes no further.
func (b *bridge) admit(c *call) (err error) {
	if err := b.checkOrigin(c.r); err != nil {
		return err
	}
	c.base = b.baseOf(c)
	if c.grant, err = b.identify(c.r); err != nil {
		return err
	}
	return b.negotiate(c)
}

func (b *bridge) dispatch(c *call, route *route) error {
	if err := b.authorize(c, route.audience); err != nil {
		return err
	}
	return route.serve(c)
}

func (b *bridge) capacityFor(c *call) *capacity {
	if c.credentialed() {
		return b.credentialed
	}
	return b.anonymous
}
