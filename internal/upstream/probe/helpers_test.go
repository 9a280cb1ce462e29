package probe

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/goleak"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/test/testmcp"
	"github.com/skillnode/skillnode/internal/upstream"
)

const secret = "hunter2"

func TestMain(m *testing.M) {
	// The SDK's servers keep a session that a client has left.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/modelcontextprotocol/go-sdk/mcp.(*streamableServerConn).Read"))
}

func serve(t *testing.T, handler http.HandlerFunc) string { return testmcp.Serve(t, handler) }

func mustList(t *testing.T, target upstream.Target, want ...string) *listing {
	t.Helper()
	r := Reader{Target: target}
	defer r.Close()
	got, err := r.ask(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	got.listing.documents() // which drops the tools that are not valid
	var names []string
	for _, tool := range got.listing.Tools {
		names = append(names, nameOf(tool))
	}
	if !slices.Equal(names, want) {
		t.Fatalf("listed %q, want %q", names, want)
	}
	return got.listing
}

func mustRead(t *testing.T, url string, progress func(int)) []convert.Document {
	t.Helper()
	documents, err := Read(t.Context(), upstream.Target{URL: url}, progress)
	if err != nil {
		t.Fatal(err)
	}
	return documents
}

// wantFailure checks that a read fails with these words, and without the secret.
func wantFailure(t *testing.T, target upstream.Target, words ...string) Error {
	t.Helper()
	_, err := Read(t.Context(), target, nil)
	text := fmt.Sprint(err)
	if err == nil || strings.Contains(text, secret) || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
		t.Fatalf("got %s, want %q and no secret", text, words)
	}
	return *err.(*Error) //nolint:errorlint // it must not be wrapped
}

type request struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params struct {
		Cursor *string `json:"cursor"`
	} `json:"params"`
}

// handWritten is a server that does what the SDK's would not. list answers tools/list.
func handWritten(list func(http.ResponseWriter, request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var call request
		body, _ := io.ReadAll(r.Body)
		switch {
		case json.Unmarshal(body, &call) != nil:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case call.Method == "initialize":
			reply(w, call, `"result":{"protocolVersion":"2025-11-25","serverInfo":{"name":"tides","version":"1"},"capabilities":{"tools":{"listChanged":true}}}`)
		case r.Header.Get("Mcp-Protocol-Version") != "2025-11-25":
			w.WriteHeader(http.StatusBadRequest)
		case call.Method == "tools/list":
			list(w, call)
		default:
			w.WriteHeader(http.StatusAccepted)
		}
	}
}

func reply(w http.ResponseWriter, to request, member string) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, to.ID, member)
}

func sendEvents(w http.ResponseWriter, format string, args ...any) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, format, args...)
	_ = http.NewResponseController(w).Flush()
}
