package httpbridge

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/skillnode/skillnode/internal/cli/client"
	"github.com/skillnode/skillnode/internal/view/mcpserver"
	"github.com/skillnode/skillnode/internal/view/webui"
)

func (b *bridge) webPage() func(*call) error {
	page := webui.Handler()
	return func(c *call) error { return c.delegate(c.r.Context(), page, nil, nil) }
}

// callKey finds, in the context of an MCP request, the call that carries it.
type callKey struct{}

func (b *bridge) mcp() func(*call) error {
	server := mcpserver.Handler(b.opts.Version, func(r *http.Request) *client.Client {
		return b.clientFor(r.Context().Value(callKey{}).(*call))
	})
	return func(c *call) error {
		return b.withBody(c, bodyLimit{64 << 10, "64 KiB"}, func(body []byte) error {
			toolCalls := b.capacityFor(c).toolCalls
			if !toolCalls.take(c.r.Context()) {
				return errBusy("MCP requests")
			}
			defer toolCalls.give()
			ctx, stop := b.shutdowns.watch(c)
			defer stop()
			return c.delegate(context.WithValue(ctx, callKey{}, c), server, body, b.headers.noStore)
		})
	}
}

// clientFor returns a client whose requests pass through the routes as the caller's own would.
func (b *bridge) clientFor(outer *call) *client.Client {
	grant, base := outer.grant, outer.base
	return client.InProcess(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := &call{w: w, r: r, path: r.URL.Path, base: base, grant: grant}
		route := b.routes.match(r.Method, c.path)
		if err := b.dispatch(c, route); err != nil {
			b.refuse(c, route, err)
		}
	}), base.String())
}

// delegate hands a call to a handler that knows nothing of the bridge.
func (c *call) delegate(ctx context.Context, guest http.Handler, body []byte, cacheControl []string) error {
	r := c.r.Clone(ctx)
	r.URL.Path, r.URL.RawPath, r.Body = c.path, "", io.NopCloser(bytes.NewReader(body))
	w := &guestWriter{call: c, cacheControl: cacheControl}
	guest.ServeHTTP(w, r)
	if w.refused {
		return refusalf(w.status, "%s", strings.TrimSpace(w.complaint.String()))
	}
	return nil
}

// guestWriter holds a guest to the bridge's ways: its pace, and the protocol's body in place of an error in plain text.
type guestWriter struct {
	call         *call
	cacheControl []string // replaces the guest's, if set

	status    int // 0 until the guest starts its answer
	refused   bool
	complaint strings.Builder
}

func (w *guestWriter) Header() http.Header { return w.call.w.Header() }

func (w *guestWriter) WriteHeader(status int) {
	if w.status != 0 {
		return
	}
	w.status = status
	if status >= http.StatusBadRequest && !strings.HasPrefix(w.Header().Get("Content-Type"), "application/json") {
		w.refused = true
		return
	}
	if w.cacheControl != nil {
		w.Header()["Cache-Control"] = w.cacheControl
	}
	w.call.allowWriting(writeWindow)
	w.call.w.WriteHeader(status)
}

func (w *guestWriter) Write(p []byte) (int, error) {
	if w.WriteHeader(http.StatusOK); w.refused {
		return w.complaint.Write(p)
	}
	return w.call.Write(p)
}

func (w *guestWriter) Flush() {
	if w.WriteHeader(http.StatusOK); !w.refused {
		_ = http.NewResponseController(w.call.w).Flush() // the next write reports a client that has gone
	}
}
