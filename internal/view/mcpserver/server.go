// Package mcpserver lets an agent search the network over the Model Context
// Protocol. It knows only what a view.Reader tells it, so the bridge's
// access rules are its rules too.
package mcpserver

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillnode/skillnode/internal/view"
)

const (
	// maxRequestBytes is many times what the longest query and id need.
	maxRequestBytes = 64 << 10
	// maxBatch keeps one small request, in the protocol versions that batch, from starting hundreds of searches.
	maxBatch = 16
	// callTimeout ends a call before the minute after which most clients give up.
	callTimeout = 45 * time.Second
)

const instructions = "Searches a peer-to-peer network of skills: APIs, plugins, knowledge sources and tasks. " +
	"Use find_skills to search, then get_skill to learn how one is called. These tools never call a skill. " + thirdParty

// Handler serves MCP over streamable HTTP. It keeps no sessions, so each request
// sees what its reader from readerFor does. Checking Host and Origin is left to the caller.
func Handler(version string, readerFor func(*http.Request) view.Reader) http.Handler {
	newServer := servers(version)
	return mcp.NewStreamableHTTPHandler(
		func(r *http.Request) *mcp.Server {
			s := newServer(readerFor(r))
			s.AddReceivingMiddleware(limitBatch)
			return s
		},
		&mcp.StreamableHTTPOptions{
			Stateless:                    true,
			JSONResponse:                 true,
			MaxRequestBodyBytes:          maxRequestBytes,
			PropagateRequestCancellation: true,
			// The SDK would refuse a public name on a loopback socket, which is what a proxy sends.
			DisableLocalhostProtection: true,
		})
}

// limitBatch counts the messages of a server that lives for one HTTP request.
func limitBatch(next mcp.MethodHandler) mcp.MethodHandler {
	var received atomic.Int32
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if received.Add(1) > maxBatch {
			return nil, fmt.Errorf("a batch may hold at most %d messages", maxBatch)
		}
		return next(ctx, method, request)
	}
}

// ServeStdio serves MCP on standard input and output, and returns nil once the input or ctx ends.
func ServeStdio(ctx context.Context, version string, r view.Reader) error {
	err := servers(version)(r).Run(ctx, &mcp.StdioTransport{})
	if ctx.Err() != nil {
		return nil //nolint:nilerr // being told to stop is no failure
	}
	return err
}

// servers returns a cheap maker of servers: they share their tools and resolved schemas.
func servers(version string) func(view.Reader) *mcp.Server {
	find, get, schemas := findTool(), getTool(), mcp.NewSchemaCache()
	return func(r view.Reader) *mcp.Server {
		s := mcp.NewServer(&mcp.Implementation{Name: "skillnode", Version: version}, &mcp.ServerOptions{
			Instructions: instructions,
			Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
			SchemaCache:  schemas,
		})
		mcp.AddTool(s, find, handle(r, findSkills))
		mcp.AddTool(s, get, handle(r, getSkill))
		return s
	}
}
