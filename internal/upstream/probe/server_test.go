package probe

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skillnode/skillnode/internal/serverjson"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testmcp"
	"github.com/skillnode/skillnode/internal/upstream"
)

func TestServerIsReadWithItsHeader(t *testing.T) {
	for name, transport := range testmcp.Transports() {
		t.Run(name, func(t *testing.T) {
			handler := transport(testmcp.New("tides", "high", "low"))
			url := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("X-Key") != "right" {
					http.Error(w, "who is "+r.Header.Get("X-Key"), http.StatusUnauthorized)
					return
				}
				handler.ServeHTTP(w, r)
			})
			for _, hint := range []bool{false, true} { // right or wrong
				found := mustList(t, upstream.Target{URL: url, SSE: hint, Header: http.Header{"x-key": {"right"}, "Accept": {"text/html"}}}, "high", "low")
				if (found.Transport == serverjson.SSE) != (name == "sse") || !strings.Contains(string(found.ServerInfo), "tides") ||
					!strings.Contains(string(found.Tools[0]), "9007199254740993") {
					t.Errorf("got %s %s %s", found.Transport, found.ServerInfo, found.Tools)
				}
			}
			if wantFailure(t, upstream.Target{URL: url + "?a=" + secret, Header: http.Header{"X-Key": {secret}}}, "401", "credentials").Down {
				t.Error("a server that refuses is not down")
			}
		})
	}
}

func TestReaderTellsChangeFromNoChange(t *testing.T) {
	var current atomic.Value
	restart := func(tools ...string) { current.Store(testmcp.Streamable(testmcp.New("tides", tools...))) }
	restart("high")
	r := Reader{Target: upstream.Target{URL: serve(t, func(w http.ResponseWriter, r *http.Request) { current.Load().(http.Handler).ServeHTTP(w, r) })}}
	defer r.Close()
	for i, step := range []struct {
		tools []string // of a new server, which does not know the session
		want  error
	}{{nil, nil}, {nil, ErrUnchanged}, {[]string{"high"}, ErrUnchanged}, {[]string{"low"}, nil}} {
		if step.tools != nil {
			restart(step.tools...)
		}
		if _, err := r.Read(t.Context()); !errors.Is(err, step.want) {
			t.Errorf("read %d: got %v, want %v", i, err, step.want)
		}
	}
}

func TestRedirectKeepsThePostAndGivesTheEndpoint(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/mcp", http.RedirectHandler("/mcp/", http.StatusMovedPermanently))
	mux.Handle("/mcp/", testmcp.Streamable(testmcp.New("tides", "high")))
	url := testmcp.Serve(t, mux)
	if found := mustList(t, upstream.Target{URL: url + "/mcp"}, "high"); found.URL != url+"/mcp/" {
		t.Errorf("its endpoint is %s", found.URL)
	}
}

func TestHeadersStayAtTheirOrigin(t *testing.T) {
	elsewhere := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" || strings.Contains(fmt.Sprint(r.Header, r.URL), secret) || r.URL.Path == "/messages" {
			t.Errorf("another origin got %s %v", r.URL, r.Header)
		}
		w.WriteHeader(http.StatusUnauthorized)
	})
	for words, handler := range map[string]http.HandlerFunc{
		"after a redirect": http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP,
		"names an endpoint": func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet {
				w.WriteHeader(http.StatusMethodNotAllowed)
				return
			}
			sendEvents(w, "event: endpoint\ndata: %s/messages\n\n", elsewhere)
			<-r.Context().Done()
		},
	} {
		url := strings.Replace(serve(t, handler), "//", "//me:"+secret+"@", 1) + "?key=" + secret
		wantFailure(t, upstream.Target{URL: url, Header: http.Header{"X-Key": {secret}}}, words, "another origin")
	}
}

func TestWhatAServerSaysInFailingIsNotRepeated(t *testing.T) {
	for member, words := range map[string]string{
		`"error":{"code":-32000,"message":"bad key ` + secret + `"}`: "-32000",
		`"result":{"tools":"` + secret + `"}`:                        "not MCP",
		secret:                                                       "not MCP",
	} {
		wantFailure(t, upstream.Target{URL: serve(t, handWritten(func(w http.ResponseWriter, call request) { reply(w, call, member) }))}, words)
	}
}

func TestStreamThatSendsNoHeaders(t *testing.T) {
	posts := handWritten(func(w http.ResponseWriter, call request) { reply(w, call, `"result":{"tools":[{"name":"high"}]}`) })
	r := Reader{OnChange: func() {}, Target: upstream.Target{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			<-r.Context().Done()
			return
		}
		posts(w, r)
	})}}
	defer r.Close()
	if _, err := r.Read(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestStreamPolling(t *testing.T) {
	var asked atomic.Value
	var changes, answeredPings atomic.Int32
	posts := handWritten(func(w http.ResponseWriter, call request) {
		asked.Store(string(call.ID))
		sendEvents(w, "id: answer\nretry: 10\ndata:\n\n")
	})
	r := Reader{OnChange: func() { changes.Add(1) }, Target: upstream.Target{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch last := r.Header.Get("Last-Event-Id"); {
		case r.Method != http.MethodGet:
			if r.ContentLength == int64(len(`{"jsonrpc":"2.0","id":"ping","result":{}}`)) {
				answeredPings.Add(1)
			}
			posts(w, r)
		case last == "answer":
			sendEvents(w, "data: {\"jsonrpc\":\"2.0\",\"id\":%s,\"result\":{\"tools\":[]}}\n\n", asked.Load())
		case last == "":
			sendEvents(w, "id: 1\nretry: 10\ndata: {\"jsonrpc\":\"2.0\",\"id\":\"ping\",\"method\":\"ping\"}\n\n")
		case last == "1":
			sendEvents(w, "id: 2\r\ndata: {\"jsonrpc\":\"2.0\",\r\ndata: \"method\":\"notifications/tools/list_changed\"}\r\n\r\n")
			<-r.Context().Done()
		}
	})}}
	defer r.Close()
	if _, err := r.Read(t.Context()); err != nil {
		t.Fatal(err)
	}
	testkit.Eventually(t, func() error {
		if changes.Load() != 2 || answeredPings.Load() != 1 { // one change is the stream's opening
			return fmt.Errorf("%d changes and %d answered pings", changes.Load(), answeredPings.Load())
		}
		return nil
	})
}

func TestCursors(t *testing.T) {
	page := func(tool, cursor string) string {
		return fmt.Sprintf(`"result":{"tools":[{"name":%q}],"nextCursor":%s}`, tool, cursor)
	}
	for name, c := range map[string]struct {
		answers []string // in turn; the last repeats
		want    []string
		noted   bool
	}{
		"empty, for the end":      {[]string{page("a", `""`)}, []string{"a"}, false},
		"empty, and then refused": {[]string{page("a", `""`), `"error":{"code":-32602,"message":""}`}, []string{"a"}, false},
		"empty, and back to one":  {[]string{page("a", `"2"`), page("b", `""`), page("a", `"2"`)}, []string{"a", "b"}, false},
		"empty, with more":        {[]string{page("a", `""`), page("b", "null")}, []string{"a", "b"}, false},
		"repeats, with more":      {[]string{page("a", `"x"`), page("b", `"x"`), page("c", "null")}, []string{"a", "b", "c"}, false},
		"repeats for ever":        {[]string{page("a", `"x"`)}, []string{"a"}, true},
		"no tools at all":         {[]string{`"error":{"code":-32601,"message":""}`}, nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int32
			url := serve(t, handWritten(func(w http.ResponseWriter, call request) {
				reply(w, call, c.answers[min(int(calls.Add(1)), len(c.answers))-1])
			}))
			if found := mustList(t, upstream.Target{URL: url}, c.want...); (found.notes != nil) != c.noted {
				t.Errorf("notes: %q", found.notes)
			}
		})
	}
}

func TestOneBadToolSpoilsNoOther(t *testing.T) {
	with := func(name, properties string) string {
		return fmt.Sprintf(`{"name":%q,"inputSchema":{"properties":{%s}}}`, name, properties)
	}
	tools := strings.Join([]string{
		with("good", `"a":{"type":"string","x-mcp-header":"A"},"x-mcp-header":{"properties":{"b":{"type":"integer","x-mcp-header":"B"}}}`),
		with("twice", `"a":{"type":"string","x-mcp-header":"A"},"b":{"type":"string","x-mcp-header":"a"}`),
		with("number", `"a":{"type":"number","x-mcp-header":"A"}`),
		with("spaced", `"a":{"type":"string","x-mcp-header":"A B"}`),
		with("in_array", `"a":{"items":{"type":"string","x-mcp-header":"A"}}`),
		with("repeats", `"a":{},"a":{}`),
	}, ",")
	url := serve(t, handWritten(func(w http.ResponseWriter, call request) { reply(w, call, `"result":{"tools":[`+tools+`]}`) }))
	if found := mustList(t, upstream.Target{URL: url}, "good"); len(found.Rejected) != 4 || len(found.notes) != 1 {
		t.Errorf("rejected %q, noted %q", found.Rejected, found.notes)
	}
}

func TestErrorsUnderAStatus(t *testing.T) {
	under := func(status, code int) upstream.Target {
		return upstream.Target{URL: serve(t, handWritten(func(w http.ResponseWriter, call request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			reply(w, call, fmt.Sprintf(`"error":{"code":%d,"message":%q}`, code, secret))
		}))}
	}
	mustList(t, under(http.StatusNotFound, -32601))
	wantFailure(t, under(http.StatusBadRequest, -32020), "400", "JSON-RPC error -32020")
}

func TestAnAnswerPastALimitNamesIt(t *testing.T) {
	for words, tools := range map[string]string{
		"10000 levels": strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000),
		"64 MiB":       `["` + strings.Repeat("a", 65<<20) + `"]`,
	} {
		url := serve(t, handWritten(func(w http.ResponseWriter, call request) { reply(w, call, `"result":{"tools":`+tools+`}`) }))
		wantFailure(t, upstream.Target{URL: url}, words)
	}
}

func TestAServerThatBreaksGetsAShortMessage(t *testing.T) {
	cards := http.NewServeMux()
	cards.HandleFunc("/.well-known/agent-card.json", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, card) })
	for _, handler := range []http.Handler{testmcp.Streamable(testmcp.New("tides", "high")), cards} {
		var broken atomic.Bool
		r := Reader{Target: upstream.Target{URL: serve(t, func(w http.ResponseWriter, req *http.Request) {
			if broken.Load() && (handler != cards || req.URL.Path != "/") {
				w.WriteHeader(http.StatusInternalServerError)
				return
			}
			handler.ServeHTTP(w, req)
		})}}
		_, err := r.Read(t.Context())
		testkit.Must(t, err)
		broken.Store(true)
		for range 2 {
			_, err = r.Read(t.Context())
			testkit.WantEqual(t, "the error", fmt.Sprint(err), "it answered 500 Internal Server Error")
		}
		r.Close()
	}
}
