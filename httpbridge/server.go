package httpbridge

import (
	"context"
	"net/http"
	"sync"
	"time"
)

const (
	headerTime    = 10 * time.Second
	idleTime      = 2 * time.Minute
	maxHeaderSize = 32 << 10
	// farewellTime is how long a stream's reader has to take its end.
	farewellTime = time.Second
)

// NewServer returns a server that bounds the time and size of request headers, and idle connections.
// It has no overall timeouts, which would cut event streams; the bridge sets deadlines on each request.
func NewServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler: handler, ConnState: connections.noteState,
		ReadHeaderTimeout: headerTime, IdleTimeout: idleTime, MaxHeaderBytes: maxHeaderSize,
	}
}

// shutdowns tells streams when their server is stopping. Server.Shutdown cancels no request, and would wait for them forever.
type shutdowns struct {
	mu      sync.Mutex
	servers map[*http.Server]context.Context
}

func newShutdowns() *shutdowns { return &shutdowns{servers: map[*http.Server]context.Context{}} }

// watch returns a context that ends with the request or its server, or by cancel. The handler calls stop before it returns.
func (s *shutdowns) watch(c *call) (ctx context.Context, cancel, stop func()) {
	ctx, cancel = context.WithCancel(c.r.Context())
	server, ok := ctx.Value(http.ServerContextKey).(*http.Server)
	if !ok {
		return ctx, cancel, cancel
	}
	done := make(chan struct{})
	detach := context.AfterFunc(s.of(server), func() {
		defer close(done)
		cancel()
		c.allowWriting(farewellTime) // frees a write that is stuck on a slow reader
	})
	return ctx, cancel, func() {
		cancel()
		if !detach() {
			<-done // it must not touch the connection once the handler has returned
			c.allowWriting(farewellTime)
		}
	}
}

func (s *shutdowns) of(server *http.Server) context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.servers[server] == nil {
		ctx, cancel := context.WithCancel(context.Background())
		server.RegisterOnShutdown(cancel)
		s.servers[server] = ctx
	}
	return s.servers[server]
}
