package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/errgroup"

	"github.com/skillnode/skillnode/internal/serverjson"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testmcp"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/internal/upstream/remote"
	"github.com/skillnode/skillnode/node/call"
)

func withTool(handler mcp.ToolHandler) *mcp.Server {
	server := testmcp.New("tides")
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: jsontext.Value(`{"type":"object"}`)}, handler)
	return server
}

func dial(t *testing.T, name string, handler http.Handler) *Session {
	t.Helper()
	u, err := url.Parse(testmcp.Serve(t, handler))
	testkit.Must(t, err)
	client, transport := remote.NewClient(u, nil), serverjson.Streamable
	if name == "sse" {
		transport = serverjson.SSE
	}
	s, err := Dial(t.Context(), client, u.String(), transport, nil)
	testkit.Must(t, err)
	t.Cleanup(client.CloseIdleConnections)
	t.Cleanup(s.Close)
	return s
}

func echo(ctx context.Context, s *Session, arguments string) (string, error) {
	result, err := s.CallTool(ctx, NewTool([]byte(`{"name":"echo"}`)), call.Request{Arguments: []byte(arguments)})
	return string(result), err
}

func isCancelled(err error) bool {
	failure, ok := errors.AsType[*call.Error](err)
	return ok && failure.Reason == call.Cancelled
}

func TestCallsRunTogetherAndGetTheirOwnRawResults(t *testing.T) {
	const callers = 20
	for name, transport := range testmcp.Transports() {
		t.Run(name, func(t *testing.T) {
			var arrived atomic.Int32
			all := make(chan struct{})
			s := dial(t, name, transport(withTool(func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				if arrived.Add(1) == callers {
					close(all)
				}
				<-all
				return &mcp.CallToolResult{StructuredContent: req.Params.Arguments}, nil
			})))
			var calls errgroup.Group
			for i := range callers {
				calls.Go(func() error {
					arguments := fmt.Sprintf(`{"n":90071992547409930%02d}`, i)
					result, err := echo(t.Context(), s, arguments)
					if err == nil && !strings.Contains(result, arguments) {
						err = fmt.Errorf("%s got %s", arguments, result)
					}
					return err
				})
			}
			testkit.Must(t, calls.Wait())
		})
	}
}

func TestAFailedOrCancelledCallEndsNothingElse(t *testing.T) {
	for name, transport := range testmcp.Transports() {
		t.Run(name, func(t *testing.T) {
			started, cancelled := make(chan struct{}), make(chan struct{})
			server := transport(withTool(func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				if string(req.Params.Arguments) != "{}" {
					close(started)
					<-ctx.Done()
					close(cancelled)
				}
				return &mcp.CallToolResult{}, nil
			}))
			var refusing atomic.Bool
			s := dial(t, name, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if refusing.Swap(false) {
					w.WriteHeader(http.StatusUnauthorized)
					return
				}
				server.ServeHTTP(w, r)
			}))

			refusing.Store(true)
			_, err := echo(t.Context(), s, "{}")
			testkit.WantMention(t, err, "401")
			if _, err := s.Call(t.Context(), "tools/unheard-of", nil); err == nil {
				t.Error("an unknown method was answered")
			}
			ctx, cancel := context.WithCancel(t.Context())
			go func() { <-started; cancel() }()
			if _, err := echo(ctx, s, `{"hang":true}`); !isCancelled(err) {
				t.Errorf("a cancelled call gave %v", err)
			}
			<-cancelled
			_, err = echo(t.Context(), s, "{}")
			testkit.Must(t, err)
		})
	}
}

func TestACommandThatStopsReadingHoldsNoCaller(t *testing.T) {
	if _, err := os.Stat("/bin/sh"); err != nil {
		testkit.Missing(t, "needs a shell: %v", err)
	}
	const script = `read _; echo '{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2025-11-25"}}'
		read _; head -c 1 >/dev/null; touch stuck; sleep 300`
	dir := t.TempDir()
	target := upstream.Target{Command: &upstream.Command{Program: "sh", Args: []string{"-c", script}, Dir: dir}}
	s, err := Start(t.Context(), target, nil, Handshake, nil)
	testkit.Must(t, err)
	defer s.Close()
	ctx, cancel := context.WithCancel(t.Context())
	failed := make(chan error)
	for range 2 {
		go func() {
			_, err := echo(ctx, s, `{"more than a pipe holds":"`+strings.Repeat("x", 4<<20)+`"}`)
			failed <- err
		}()
	}
	testkit.Eventually(t, func() error {
		_, err := os.Stat(dir + "/stuck")
		return err
	})
	cancel()
	for range 2 {
		if err := <-failed; !isCancelled(err) {
			t.Errorf("got %v", err)
		}
	}
}

func TestACommandThatEndsEndsItsCallsThoughAChildHasItsOutput(t *testing.T) {
	if _, err := os.Stat("/bin/sh"); err != nil {
		testkit.Missing(t, "needs a shell: %v", err)
	}
	const script = `read _; echo '{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2025-11-25"}}'
		sleep 300 & read _; read _; kill -s KILL $$`
	target := upstream.Target{Command: &upstream.Command{Program: "sh", Args: []string{"-c", script}}}
	s, err := Start(t.Context(), target, io.Discard, Handshake, nil)
	testkit.Must(t, err)
	defer s.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err = echo(ctx, s, `{}`)
	if lost, ok := errors.AsType[Lost](err); !ok || lost.Failure.Outcome != call.MayHaveRun || !s.HasEnded() {
		t.Errorf("got %v", err)
	}
}
