package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// InProcess returns a client that calls a bridge's handler directly, as though it were mounted
// at baseURL. It sends no token; a handler that wraps the bridge can add one.
func InProcess(handler http.Handler, baseURL string) *Client {
	base := strings.TrimRight(baseURL, "/")
	if u, err := url.Parse(base); err == nil { // otherwise each call reports the URL
		handler = http.StripPrefix(u.Path, handler)
	}
	return &Client{base: base, transport: direct{handler}}
}

// direct is a transport that streams, which a recorder would not.
type direct struct{ handler http.Handler }

func (d direct) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	served := request.Clone(ctx)
	served.RequestURI = request.URL.RequestURI()
	reader, writer := io.Pipe()
	detach := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	w := &pipeResponse{PipeWriter: writer, header: http.Header{}, started: make(chan struct{})}
	go func() {
		defer func() {
			var err error
			if cause := recover(); cause != nil { // as net/http does
				err = fmt.Errorf("the handler gave up: %v", cause)
			}
			w.WriteHeader(http.StatusOK)
			detach()
			writer.CloseWithError(err)
		}()
		d.handler.ServeHTTP(w, served)
	}()
	select {
	case <-w.started:
		w.response.Body = cancelOnClose{reader, cancel}
		return w.response, nil
	case <-ctx.Done():
		cancel()
		return nil, ctx.Err()
	}
}

type pipeResponse struct {
	*io.PipeWriter
	header   http.Header
	response *http.Response // set before started closes
	started  chan struct{}
}

func (w *pipeResponse) Header() http.Header { return w.header }

func (w *pipeResponse) WriteHeader(status int) {
	if w.response == nil {
		w.response = &http.Response{StatusCode: status, Header: w.header.Clone(), ContentLength: -1}
		close(w.started)
	}
}

func (w *pipeResponse) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.PipeWriter.Write(p)
}

func (w *pipeResponse) Flush() { w.WriteHeader(http.StatusOK) }

type cancelOnClose struct {
	io.Reader
	cancel context.CancelFunc
}

func (c cancelOnClose) Close() error {
	c.cancel()
	return nil
}
