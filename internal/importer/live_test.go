package importer

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/skill"
)

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func serveDocuments(t *testing.T, byPath map[string]string) string {
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if document, ok := byPath[r.URL.RequestURI()]; ok && r.Method == http.MethodGet {
			fmt.Fprint(w, document)
			return
		}
		http.NotFound(w, r)
	}))
}

// pagedServer has five tools, two to a page, and lets edit change each page.
func pagedServer(edit func(*mcp.ListToolsResult)) func(*http.Request) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "clock", Version: "2.1"}, &mcp.ServerOptions{PageSize: 2})
	for i := range 5 {
		server.AddTool(&mcp.Tool{Name: fmt.Sprint("tool_", i), InputSchema: jsontext.Value(`{"type":"object","required":["b"],"properties":{"b":{},"a":{}}}`)}, nil)
	}
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			result, err := next(ctx, method, req)
			if page, ok := result.(*mcp.ListToolsResult); ok && page != nil && edit != nil {
				edit(page)
			}
			return result, err
		}
	})
	return func(*http.Request) *mcp.Server { return server }
}

func TestLiveServer(t *testing.T) {
	for transport, handler := range map[string]http.Handler{
		"streamable-http": mcp.NewStreamableHTTPHandler(pagedServer(nil), nil),
		"sse":             mcp.NewSSEHandler(pagedServer(nil), nil),
	} {
		t.Run(transport, func(t *testing.T) {
			url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if _, password, _ := r.BasicAuth(); password != secret {
					http.Error(w, "who is "+r.URL.String()+"? "+password, http.StatusUnauthorized)
					return
				}
				handler.ServeHTTP(w, r)
			})) + "/mcp"
			as := func(password string) string { return strings.Replace(url, "//", "//me:"+password+"@", 1) }

			opts := Options{Out: t.TempDir()}
			report := mustRun(t, opts, as(secret))
			testkit.WantEqual(t, "counts", report.Counts, Counts{Written: 5})
			wantNoLeak(t, opts.Out, report, nil)
			d := published(t, opts.Out)[4]
			testkit.WantEqual(t, "descriptor", []any{d.Endpoint.URL, d.Version, d.Provider.Name, d.Access, d.Tags, len(d.Inputs)},
				[]any{url, "2.1.0", "clock", skill.Restricted, []string{"mcp", "tool_4", "transport:" + transport}, 2})
			testkit.WantEqual(t, "counts again", mustRun(t, opts, as(secret)).Counts, Counts{Unchanged: 5})

			report, err := Run(t.Context(), []string{as("not-"+secret) + "?pin=" + secret + secret}, opts)
			testkit.WantMention(t, err, url, "401", "credentials")
			wantNoLeak(t, opts.Out, report, err)
		})
	}
}

func TestLiveServerThatMisbehaves(t *testing.T) {
	url := serve(t, mcp.NewStreamableHTTPHandler(pagedServer(func(page *mcp.ListToolsResult) { page.Tools = append(page.Tools, nil) }), nil))
	testkit.WantEqual(t, "counts", mustRun(t, Options{Out: t.TempDir()}, url).Counts, Counts{Written: 5, Skipped: 3})

	badHeader := &mcp.Tool{Name: "bad_header", InputSchema: jsontext.Value(`{"type":"object","x-mcp-header":"Root"}`)}
	url = serve(t, mcp.NewStreamableHTTPHandler(pagedServer(func(page *mcp.ListToolsResult) {
		page.Tools, page.NextCursor = append(page.Tools, badHeader), ""
	}), nil))
	report := mustRun(t, Options{Out: t.TempDir()}, url)
	testkit.WantEqual(t, "counts", report.Counts, Counts{Written: 2, Skipped: 1})
	testkit.WantMention(t, report.Skipped, "bad_header", "x-mcp-header")

	var first atomic.Value
	url = serve(t, mcp.NewStreamableHTTPHandler(pagedServer(func(page *mcp.ListToolsResult) {
		first.CompareAndSwap(nil, page.NextCursor)
		page.NextCursor = first.Load().(string)
	}), nil))
	testkit.WantMention(t, mustRun(t, Options{Out: t.TempDir()}, url).Notes, "pages repeat")
}

func TestDocumentsAtURLs(t *testing.T) {
	url := serveDocuments(t, map[string]string{
		"/":                               "<html>",
		"/.well-known/agent-card.json":    testkit.Card("https://a.example.com/a2a", ""),
		"/old/.well-known/agent.json":     testkit.Card("https://old.example.com", ""),
		"/servers?limit=1&version=latest": `{"servers":[` + testkit.RegistryEntry("1.0.0", false, testkit.PlainRemote) + `],"metadata":{"nextCursor":"a/b"}}`,
		"/servers?cursor=a%2Fb&limit=1&version=latest": `{"servers":[` + testkit.RegistryEntry("2.0.0", true, testkit.PlainRemote) + `],"metadata":{}}`,
	})
	for path, id := range map[string]string{
		"": "com.example.a.plan", "/a2a": "com.example.a.plan", "/.well-known/agent-card.json": "com.example.a.plan",
		"/old/": "com.example.old.plan", "/servers?limit=1": "com.example.maps-v2",
	} {
		report := mustRun(t, Options{Out: t.TempDir()}, url+path)
		testkit.WantEqual(t, path, report.Counts, Counts{Written: 1})
		testkit.WantMention(t, report.Written, id)
	}
	_, err := Run(t.Context(), []string{url + "/typo.json"}, Options{Out: t.TempDir()})
	testkit.WantMention(t, err, "404", "A2A agent card")
}

func TestCredentialsStayOutOfRedirectsAndFailures(t *testing.T) {
	elsewhere := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(fmt.Sprint(r.Header, r.URL), secret) {
			t.Errorf("the secret was passed on: %v", r.Header)
		}
		fmt.Fprint(w, testkit.Card("https://a.example.com", ""))
	}))
	out := t.TempDir()
	wantNoLeak(t, out, mustRun(t, Options{Out: out}, serve(t, http.RedirectHandler(elsewhere, http.StatusFound))+"/?key="+secret), nil)

	hangsUp := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	report, err := Run(t.Context(), []string{hangsUp + "/?unguessable=" + secret}, Options{Out: out})
	testkit.WantMention(t, err, hangsUp)
	wantNoLeak(t, out, report, err)
}

func TestOversizedAnswerIsRefused(t *testing.T) {
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for chunk, sent := strings.Repeat(" ", 1<<20), 0; sent <= skill.MaxFileSize; sent += len(chunk) {
			_, _ = io.WriteString(w, chunk)
		}
	}))
	_, err := Run(t.Context(), []string{url}, Options{Out: t.TempDir()})
	testkit.WantMention(t, err, "64 MiB")
}
