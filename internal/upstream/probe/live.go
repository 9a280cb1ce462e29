package probe

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/skill"
)

// session is a connection to a live MCP server.
type session struct {
	*mcp.ClientSession
	transport string
	offered   []*mcp.Tool // as the server listed them, before the SDK left out the invalid ones
}

// connect speaks streamable HTTP, or else the older SSE if the URL is known to open a stream.
func connect(ctx context.Context, client *http.Client, url string, streams bool) (*session, error) {
	s := &session{transport: "streamable-http"}
	err := s.open(ctx, &mcp.StreamableClientTransport{
		Endpoint: url, HTTPClient: client, MaxRetries: -1, DisableStandaloneSSE: true, MaxEventSize: skill.MaxFileSize,
	})
	if err != nil && streams {
		s.transport = "sse"
		err = s.open(ctx, &mcp.SSEClientTransport{Endpoint: url, HTTPClient: client})
	}
	return s, err
}

func (s *session) open(ctx context.Context, transport mcp.Transport) (err error) {
	// An SSE stream lives as long as this context, so it can have no deadline.
	ctx, cancel := context.WithCancel(ctx)
	defer time.AfterFunc(requestTimeout, cancel).Stop()
	client := mcp.NewClient(&mcp.Implementation{Name: "skillnode-import", Version: "1"}, nil)
	client.AddSendingMiddleware(s.noteOffered)
	s.ClientSession, err = client.Connect(ctx, transport, nil)
	return err
}

func (s *session) noteOffered(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, req)
		if page, ok := result.(*mcp.ListToolsResult); ok && err == nil {
			s.offered = append(s.offered, page.Tools...)
		}
		return result, err
	}
}

// document lists the server's tools.
func (s *session) document(ctx context.Context, url string) (convert.Document, error) {
	tools, err := s.tools(ctx)
	if err != nil {
		return convert.Document{}, fmt.Errorf("listing its tools: %w", err)
	}
	listing := convert.Listing{Instructions: s.InitializeResult().Instructions, Transport: s.transport, URL: url}
	listing.ServerInfo, err = json.Marshal(s.InitializeResult().ServerInfo)
	if err != nil {
		return convert.Document{}, err
	}
	valid := make(map[*mcp.Tool]bool, len(tools))
	for _, tool := range tools {
		valid[tool] = true
	}
	for _, tool := range s.offered {
		if tool != nil && !valid[tool] {
			listing.Rejected = append(listing.Rejected, tool.Name)
			continue
		}
		text, err := json.Marshal(tool, json.Deterministic(true))
		if err != nil {
			return convert.Document{}, err
		}
		listing.Tools = append(listing.Tools, text)
	}
	return listing.Document()
}

// tools pages by itself, because the SDK's iterator would follow a cursor that repeats for ever.
func (s *session) tools(ctx context.Context) ([]*mcp.Tool, error) {
	var all []*mcp.Tool
	seen := map[string]bool{}
	for cursor := ""; !seen[cursor] && len(seen) < maxPages; {
		seen[cursor] = true
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		page, err := s.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
		cancel()
		if err != nil {
			return nil, err
		}
		all = append(all, page.Tools...)
		cursor = page.NextCursor
		if cursor == "" {
			return all, nil
		}
	}
	return nil, errTooManyPages
}
