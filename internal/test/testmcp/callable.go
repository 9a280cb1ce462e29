package testmcp

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Callable returns a server named harbour, whose tools can be called. Only "look" says that it is read-only.
//
//	echo    gives its arguments as structuredContent; "region" is also wanted in a header
//	look    gives the process id, how often it was called, and how many calls of hang have begun and ended
//	hang    reports progress "n" times, and waits to be cancelled
//	count   reports progress "n" times
//	large   gives "n" bytes of text
//	fail    answers with a JSON-RPC error
//	ask     asks for input, and then gives the request state and the client's capabilities
//	reword  changes the description of echo
//	exit    ends the process
func Callable() *mcp.Server {
	server := New("harbour")
	var looks, begun, ended atomic.Int32
	add := func(name string, run func(ctx context.Context, req *mcp.CallToolRequest, n int) string) {
		tool := &mcp.Tool{Name: name, InputSchema: anyObject, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name == "look"}}
		server.AddTool(tool, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			var arguments struct {
				N int `json:"n"`
			}
			err := json.Unmarshal(req.Params.Arguments, &arguments)
			return textResult(run(ctx, req, arguments.N)), err
		})
	}
	addEcho(server, "Repeats.")
	add("look", func(context.Context, *mcp.CallToolRequest, int) string {
		return fmt.Sprintf("pid=%d looks=%d begun=%d ended=%d", os.Getpid(), looks.Add(1), begun.Load(), ended.Load())
	})
	add("count", reportProgress)
	add("hang", func(ctx context.Context, req *mcp.CallToolRequest, n int) string {
		begun.Add(1)
		defer ended.Add(1)
		reportProgress(ctx, req, n)
		<-ctx.Done()
		return "cancelled"
	})
	add("large", func(_ context.Context, _ *mcp.CallToolRequest, n int) string { return strings.Repeat("x", n) })
	add("reword", func(context.Context, *mcp.CallToolRequest, int) string {
		addEcho(server, "Repeats, and more.")
		return "done"
	})
	add("exit", func(context.Context, *mcp.CallToolRequest, int) string {
		os.Exit(1)
		return ""
	})
	server.AddTool(&mcp.Tool{Name: "fail", InputSchema: anyObject}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "no such berth", Data: []byte(`{"berth":9007199254740993}`)}
	})
	server.AddTool(&mcp.Tool{Name: "ask", InputSchema: anyObject}, ask)
	return server
}

var anyObject = jsontext.Value(`{"type":"object"}`)

func textResult(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

func addEcho(server *mcp.Server, description string) {
	schema := jsontext.Value(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`)
	server.AddTool(&mcp.Tool{Name: "echo", Description: description, InputSchema: schema},
		func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{StructuredContent: req.Params.Arguments}, nil
		})
}

func reportProgress(ctx context.Context, req *mcp.CallToolRequest, n int) string {
	for i := range n {
		report := &mcp.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Progress: float64(i + 1), Total: float64(n)}
		if err := req.Session.NotifyProgress(ctx, report); err != nil {
			return err.Error()
		}
	}
	return "counted"
}

func ask(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	if req.Params.InputResponses == nil {
		question := &mcp.ElicitParams{Message: "Which berth?", RequestedSchema: anyObject}
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"berth": question}, RequestState: "asked"}, nil
	}
	return &mcp.CallToolResult{StructuredContent: []any{
		req.Params.RequestState, req.Params.InputResponses, req.Params.Meta[mcp.MetaKeyClientCapabilities],
	}}, nil
}

func serveOlder() {
	input := bufio.NewReader(os.Stdin)
	first, _ := input.ReadBytes('\n')
	if bytes.Contains(first, []byte(`"initialize"`)) {
		transport := &mcp.IOTransport{Reader: io.NopCloser(io.MultiReader(bytes.NewReader(first), input)), Writer: os.Stdout}
		fmt.Fprintln(os.Stderr, Callable().Run(context.Background(), transport))
	}
}

// serveTrivial has the one tool "large". It puts the id last, as servers on the TypeScript SDK do.
func serveTrivial() {
	input, output := bufio.NewScanner(os.Stdin), bufio.NewWriter(os.Stdout)
	between := func(start, end string) string {
		_, rest, _ := strings.Cut(input.Text(), start)
		text, _, _ := strings.Cut(rest, end)
		return text
	}
	for input.Scan() {
		answer := `"error":{"code":-32601,"message":"unknown"}`
		switch between(`"method":"`, `"`) {
		case "initialize":
			answer = `"result":{"protocolVersion":"2025-11-25","serverInfo":{"name":"trivial","version":"1"},"capabilities":{"tools":{}}}`
		case "tools/list":
			answer = `"result":{"tools":[{"name":"large","inputSchema":{"type":"object"}}]}`
		case "tools/call":
			n, _ := strconv.Atoi(between(`"n":`, "}"))
			answer = `"result":{"content":[{"type":"text","text":"` + strings.Repeat("x", n) + `"}], "novel":1e400}`
		}
		if id := between(`"id":`, ","); id != "" {
			fmt.Fprintf(output, `{%s,"jsonrpc":"2.0","id":%s}`+"\n", answer, id)
			_ = output.Flush() // the next read ends too
		}
	}
}
