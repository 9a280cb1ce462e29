package convert

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillnode/skillnode/skill"
)

// session is a connection to a live MCP server.
type session struct {
	*mcp.ClientSession
	transport  string
	complaints *complaints
}

// connect speaks streamable HTTP, or else the older SSE if the URL is known to open a stream.
func connect(ctx context.Context, client *http.Client, url string, streams bool) (*session, error) {
	s := &session{transport: "streamable-http", complaints: new(complaints)}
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
	logger := slog.New(slog.NewJSONHandler(s.complaints, &slog.HandlerOptions{Level: slog.LevelError}))
	client := mcp.NewClient(&mcp.Implementation{Name: "skillnode-import", Version: "1"}, &mcp.ClientOptions{Logger: logger})
	s.ClientSession, err = client.Connect(ctx, transport, nil)
	return err
}

// addSession drafts the server's tools, by way of the document that a saved list would be.
func (r *run) addSession(ctx context.Context, src *source, s *session, url string) error {
	tools, err := s.tools(ctx)
	if err != nil {
		return fmt.Errorf("listing its tools: %w", err)
	}
	for _, complaint := range s.complaints.all() {
		if strings.HasPrefix(complaint["msg"].text(), "excluding") {
			r.skip(src, complaint["tool"].text(), strings.TrimSpace("it is not a valid MCP tool. "+complaint["error"].text()))
		}
	}
	list, err := json.Marshal(map[string]any{
		"serverInfo": s.InitializeResult().ServerInfo, "url": url, "transport": s.transport, "tools": tools,
	}, json.Deterministic(true))
	if err != nil {
		return err
	}
	about := value(list).object()
	return r.addTools(src, document{toolList, about["tools"], about})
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
		if cursor = page.NextCursor; cursor == "" {
			return all, nil
		}
	}
	return nil, errTooManyPages
}

// complaints collects the SDK's error log, the only place where it names a tool that it leaves out.
type complaints struct {
	mu    sync.Mutex
	lines []object
}

func (c *complaints) Write(line []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lines = append(c.lines, value(string(line)).object())
	return len(line), nil
}

func (c *complaints) all() []object {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lines
}
