// Package testmcp makes MCP servers with the official SDK, in a test's own process or in another.
package testmcp

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Variable turns a test binary that imports this package into a server named
// tides, with a tool for each argument. It is "stdio", or an address to listen on.
// With "callable" it is a Callable on standard input and output, with "older" one that ends unless a handshake
// comes first, and with "trivial" one that answers with as little work as can be.
// With "late" it adds its tools just after they were first listed.
const Variable = "TESTMCP_SERVE"

func init() {
	switch where := os.Getenv(Variable); where {
	case "":
		return
	case "stdio":
		fmt.Println("tides is starting") // as many real servers do, against the protocol
		fmt.Fprintln(os.Stderr, New("tides", os.Args[1:]...).Run(context.Background(), &mcp.StdioTransport{}))
	case "late":
		serveLate(os.Args[1:])
	case "callable":
		fmt.Fprintln(os.Stderr, Callable().Run(context.Background(), &mcp.StdioTransport{}))
	case "older":
		serveOlder()
	case "trivial":
		serveTrivial()
	default:
		fmt.Fprintln(os.Stderr, http.ListenAndServe(where, Streamable(New("tides", os.Args[1:]...))))
	}
	os.Exit(0)
}

func serveLate(tools []string) {
	server := New("tides", "connect")
	grow := sync.OnceFunc(func() {
		for _, tool := range tools {
			Add(server, tool)
		}
	})
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			if method == "tools/list" {
				defer grow()
			}
			return next(ctx, method, req)
		}
	})
	fmt.Fprintln(os.Stderr, server.Run(context.Background(), &mcp.StdioTransport{}))
}

// New returns a server of version 1 with these tools, which cannot be called.
func New(name string, tools ...string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: name, Version: "1.0.0"}, nil)
	for _, tool := range tools {
		Add(server, tool)
	}
	return server
}

// Add adds a tool, and announces that.
func Add(server *mcp.Server, tool string) {
	server.AddTool(&mcp.Tool{
		Name: tool, Description: "Reports " + tool + " for a harbour.",
		InputSchema: jsontext.Value(`{"type":"object","properties":{"harbour":{"type":"integer","maximum":9007199254740993}}}`),
	}, nil)
}

// Streamable serves streamable HTTP, with a handshake and sessions.
func Streamable(server *mcp.Server) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
}

// Transports returns a handler for each way to speak MCP over HTTP.
func Transports() map[string]func(*mcp.Server) http.Handler {
	return map[string]func(*mcp.Server) http.Handler{
		"sessions": Streamable,
		"stateless": func(server *mcp.Server) http.Handler {
			return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
				Stateless: true, PropagateRequestCancellation: true,
			})
		},
		"sse": func(server *mcp.Server) http.Handler {
			return mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, nil)
		},
	}
}

// Serve returns the URL of a handler on loopback, which ends with the test.
func Serve(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}
