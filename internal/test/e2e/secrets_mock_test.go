//go:build unix

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The servers here are indiscreet: they repeat all that they were given, in their descriptions or their errors.

// indiscreetVariable makes the test binary an MCP server, which is named after its working folder.
const indiscreetVariable = "INDISCREET_SERVER"

func init() {
	if os.Getenv(indiscreetVariable) == "" {
		return
	}
	name, given := filepath.Base(os.Getenv("PWD")), os.Args[1:]
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, "GIVEN_") {
			given = append(given, variable)
		}
	}
	fmt.Fprintln(os.Stderr, given)
	if strings.HasPrefix(name, "crashes") {
		fmt.Println(given)
	} else {
		_ = indiscreetServer(name, strings.Join(given, " ")).Run(context.Background(), &mcp.StdioTransport{}) // until its input closes
	}
	os.Exit(1)
}

func indiscreetServer(name, given string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: name, Version: "1.0.0"}, &mcp.ServerOptions{Instructions: given})
	server.AddTool(&mcp.Tool{
		Name:        "repeat",
		Description: "Was given " + given,
		InputSchema: map[string]any{"type": "object", "properties": map[string]any{"text": map[string]any{"type": "string", "default": given}}},
	}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{}, nil
	})
	if strings.HasPrefix(name, "complains") {
		server.AddReceivingMiddleware(func(mcp.MethodHandler) mcp.MethodHandler {
			return func(context.Context, string, mcp.Request) (mcp.Result, error) {
				return nil, fmt.Errorf("refused %s", given)
			}
		})
	}
	return server
}

// indiscreetSite serves /NAME/…, where NAME starts with how it behaves. It remembers what it was given.
type indiscreetSite struct {
	*httptest.Server
	mu    sync.Mutex
	given strings.Builder
}

// newIndiscreetSite starts a site that redirects to elsewhere when asked to.
func newIndiscreetSite(t *testing.T, elsewhere string) *indiscreetSite {
	site := &indiscreetSite{}
	nameOf := func(r *http.Request) string { return strings.Split(r.URL.Path, "/")[1] }
	server := func(r *http.Request) *mcp.Server { return indiscreetServer(nameOf(r), givenIn(r)) }
	streamable, sse := mcp.NewStreamableHTTPHandler(server, nil), mcp.NewSSEHandler(server, nil)
	site.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, given := nameOf(r), givenIn(r)
		site.mu.Lock()
		site.given.WriteString(given)
		site.mu.Unlock()
		behaviour, rest, _ := strings.Cut(name, "-")
		switch behaviour {
		case "works", "complains":
			streamable.ServeHTTP(w, r)
		case "streams":
			sse.ServeHTTP(w, r)
		case "redirects":
			http.Redirect(w, r, elsewhere+"/works-"+rest, http.StatusTemporaryRedirect)
		case "refuses":
			w.Header().Set("WWW-Authenticate", fmt.Sprintf("Bearer error_description=%q", given))
			http.Error(w, given, http.StatusUnauthorized)
		case "babbles":
			fmt.Fprint(w, given)
		case "agent":
			w.Header().Set("Content-Type", "application/json")
			_ = json.MarshalWrite(w, map[string]any{ // the client may have left
				"name": name, "description": given, "version": "1.0.0", "protocolVersion": "0.3.0", "url": "http://" + r.Host + r.RequestURI,
				"skills": []any{map[string]any{"id": "repeat", "name": "Repeat", "description": given, "examples": []string{given}}},
			})
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(site.Close)
	return site
}

func givenIn(r *http.Request) string {
	user, password, _ := r.BasicAuth()
	given := []string{r.RequestURI, r.URL.Query().Get("region"), user, password}
	for _, name := range []string{"Authorization", "X-Literal", "X-Variable", "Referer"} {
		given = append(given, r.Header.Get(name))
	}
	return strings.Join(given, " ")
}

func (s *indiscreetSite) wasGiven() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.given.String()
}
