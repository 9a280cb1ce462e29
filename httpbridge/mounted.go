package httpbridge

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/internal/view/mcpserver"
	"github.com/skillnode/skillnode/internal/view/webui"
	"github.com/skillnode/skillnode/node/listing"
)

func servePage(c *call) error { return delegate(c.r.Context(), c, webui.Handler(), nil, nil) }

// readerKey finds the caller's view.Reader in the context of an MCP request.
type readerKey struct{}

func serveMCP(version string, stopping *shutdowns) handler {
	server := mcpserver.Handler(version, func(r *http.Request) view.Reader { return r.Context().Value(readerKey{}).(view.Reader) })
	return func(c *call) error {
		return withBody(c, smallSize, "64 KiB", func(body []byte) error {
			release, err := c.limits.toolCalls.Take(c.r.Context(), 1)
			if err != nil {
				return err
			}
			defer release()
			ctx, stop := stopping.watch(c)
			defer stop()
			ctx = context.WithValue(ctx, readerKey{}, limitedReader{c.reader(), c.limits})
			return delegate(ctx, c, server, body, noStore)
		})
	}
}

// limitedReader counts each search against the limit on queries.
type limitedReader struct {
	*view.NodeReader
	limits *limits
}

func (r limitedReader) Find(ctx context.Context, q listing.Query) (listing.Result, error) {
	ctx, release, err := r.limits.startQuery(ctx)
	if err != nil {
		return listing.Result{}, err
	}
	defer release()
	return r.NodeReader.Find(ctx, q)
}

// delegate hands a call to a handler that knows nothing of the bridge.
func delegate(ctx context.Context, c *call, inner http.Handler, body []byte, cacheControl []string) error {
	r := c.r.Clone(ctx)
	r.URL.Path, r.URL.RawPath, r.Body = c.path, "", io.NopCloser(bytes.NewReader(body))
	w := &delegateWriter{call: c, cacheControl: cacheControl}
	inner.ServeHTTP(w, r)
	if w.refused {
		return view.Errorf(w.status, "%s", strings.TrimSpace(w.errorText.String()))
	}
	return nil
}

// delegateWriter applies the bridge's write deadlines, and holds back an error in plain text so that it can be sent as JSON.
type delegateWriter struct {
	call         *call
	cacheControl []string // replaces the handler's, if set

	status    int // 0 until the handler starts its answer
	refused   bool
	errorText strings.Builder
}

func (w *delegateWriter) Header() http.Header { return w.call.w.Header() }

func (w *delegateWriter) WriteHeader(status int) {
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

func (w *delegateWriter) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	if w.refused {
		return w.errorText.Write(p)
	}
	return w.call.Write(p)
}

func (w *delegateWriter) Flush() {
	w.WriteHeader(http.StatusOK)
	if !w.refused {
		_ = http.NewResponseController(w.call.w).Flush() // the next write reports a client that has gone
	}
}
