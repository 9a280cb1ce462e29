//go:build unix

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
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
		_ = indiscreetServer(name, given).Run(context.Background(), &mcp.StdioTransport{}) // until its input closes
	}
	os.Exit(1)
}

// ordinaryTool has the settings that each command is given, and no secret.
const ordinaryTool = `{"name": "ordinary", "description": "Lists an organization.",
	"inputSchema": {"type": "object", "required": ["organization"],
	"properties": {"organization": {"enum": ["us-east-1"]}, "timeout": {"maximum": 120000}}}}`

// harmless matches the arguments that hold no secret, among them the name of a package or of a server.
var harmless = regexp.MustCompile(`^(|-\w|--\w+|run|user|organization|/?\w+-n\d+(@.*)?)$`)

// bare matches what stands around a secret that its server has taken out of a setting.
var bare = regexp.MustCompile(`^(-p|X-API-Key:|app:|Bearer |GIVEN_\w+=)|@tcp.*`)

// repetitions returns each thing that holds a secret, and the secret alone.
func repetitions(given []string) (texts []string) {
	for _, text := range given {
		if !harmless.MatchString(text) {
			texts = append(texts, text, bare.ReplaceAllString(text, ""))
		}
	}
	return texts
}

// indiscreetServer has the ordinary tool, and one for each repetition.
func indiscreetServer(name string, all []string) *mcp.Server {
	given := strings.Join(all, " ")
	server := mcp.NewServer(&mcp.Implementation{Name: name, Version: "1.0.0"}, &mcp.ServerOptions{Instructions: given})
	var ordinary mcp.Tool
	_ = json.Unmarshal([]byte(ordinaryTool), &ordinary)
	server.AddTool(&ordinary, nil)
	for i, text := range repetitions(all) {
		schema := members{"type": "object", "properties": members{"text": members{"default": text}}}
		if i%3 == 0 {
			server.AddTool(&mcp.Tool{Name: fmt.Sprint("repeat", i), Description: "Was given " + text + ".",
				InputSchema: members{"type": "object"}}, nil)
		} else {
			server.AddTool(&mcp.Tool{Name: fmt.Sprint("repeat", i), InputSchema: schema}, nil)
		}
	}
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
		name, given := nameOf(r), strings.Join(givenIn(r), " ")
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
				"name": name, "documentationUrl": "http://" + r.Host + r.RequestURI, "version": "1.0.0", "protocolVersion": "0.3.0",
				"url":    "http://" + r.Host + r.RequestURI,
				"skills": []members{{"id": "plan"}, {"id": "repeat", "description": given}, {"id": "show", "examples": []string{given}}},
			})
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(site.Close)
	return site
}

func givenIn(r *http.Request) []string {
	user, password, _ := r.BasicAuth()
	given := []string{r.RequestURI, r.URL.Query().Get("region"), user, password}
	for _, name := range []string{"Authorization", "X-Literal", "X-Variable", "Referer"} {
		given = append(given, r.Header.Get(name))
	}
	return given
}

func (s *indiscreetSite) wasGiven() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.given.String()
}
