package httpbridge

import (
	"net/http"
	"slices"
	"strings"
)

// allowOrigin lets a web page of an allowed origin read the answer.
// No page may read the owner's routes or those for calls, or change anything.
func (g *gate) allowOrigin(c *call, method string, to audience) bool {
	if len(g.opts.AllowOrigins) == 0 {
		return false
	}
	h, origin := c.w.Header(), c.r.Header.Get("Origin")
	h.Add("Vary", "Origin")
	switch {
	case method != http.MethodGet && method != http.MethodHead, to == owner, to == callers:
		return false
	case slices.Contains(g.opts.AllowOrigins, "*"):
		origin = "*"
	case !slices.ContainsFunc(g.opts.AllowOrigins, func(allowed string) bool { return strings.EqualFold(strings.TrimSuffix(allowed, "/"), origin) }):
		return false
	}
	h.Set("Access-Control-Allow-Origin", origin)
	h.Set("Access-Control-Expose-Headers", "ETag, Retry-After, SSP-Version")
	return true
}

// answerPreflight reports whether the request was a browser's question about a read that is allowed. It comes without a token.
func (b *bridge) answerPreflight(c *call) bool {
	method := c.r.Header.Get("Access-Control-Request-Method")
	if c.r.Method != http.MethodOptions || b.gate.checkOrigin(c.r) != nil ||
		!b.gate.allowOrigin(c, method, b.routes.match(method, c.escapedPath)[0].audience) {
		return false
	}
	h := c.w.Header()
	h.Set("Access-Control-Allow-Methods", "GET, HEAD, OPTIONS")
	h.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, X-API-Key, If-None-Match, Last-Event-ID, SSP-Supported-Versions")
	h.Set("Access-Control-Max-Age", "600")
	return c.sendNoContent() == nil
}
