package skill

import (
	"errors"
	"strings"
	"testing"
)

const sampleNative = `{"protocol":"mcp","server":{"name":"a/b"},"tool":{"name":"sum","inputSchema":{"maximum":12345678901234567890,"minimum":1.50}},"later":1e3}`

func faultAt(err error) string {
	if invalid, ok := errors.AsType[*ValidationError](err); ok {
		return "#" + invalid.Faults[0].Path
	}
	return ""
}

func TestParseNative(t *testing.T) {
	n, compact, err := ParseNative([]byte("\ufeff" + strings.ReplaceAll(sampleNative, ",", ",\r\n  ")))
	if err != nil || n.Protocol != MCP || string(compact) != sampleNative {
		t.Errorf("got %s, %v", compact, err)
	}
	for text, want := range map[string]string{
		`{"protocol":"a2a","card":{},"skill":"s"}`:     "",
		`{"protocol":"mcp","server":{}}`:               "",
		`[]`:                                           "#",
		sampleDescriptor:                               "#/protocol",
		`{"protocol":"MCP","server":{}}`:               "#/protocol",
		`{"protocol":"mcp","tool":{}}`:                 "#/server",
		`{"protocol":"mcp","server":{},"tool":"sum"}`:  "#/tool",
		`{"protocol":"mcp","server":{},"server":{}}`:   "#/server",
		`{"protocol":"a2a","card":null}`:               "#/card",
		`{"protocol":"a2a","card":{},"skill":["one"]}`: "#/skill",
	} {
		if _, _, err := ParseNative([]byte(text)); faultAt(err) != want {
			t.Errorf("%.60s: got %v, want a fault at %q", text, err, want)
		}
	}
}

func TestANativeFileBelongsToOneSkill(t *testing.T) {
	text, err := EncodeNativeFile(Entry{ID: "a", Access: Restricted}, []byte(sampleNative))
	if err != nil {
		t.Fatal(err)
	}
	file, err := ParseNativeFile(text)
	if err != nil || string(file.JSON) != sampleNative {
		t.Fatalf("%s gave %+v, %v", text, file, err)
	}
	for e, want := range map[Entry]string{
		{ID: "a", Access: Restricted}: "",
		{ID: "a", Access: Private}:    "",
		{ID: "a", Access: Public}:     "#/for/access",
		{ID: "b", Access: Private}:    "#/for/id",
	} {
		if err := file.CheckOwner(e); faultAt(err) != want {
			t.Errorf("%+v: got %v, want a fault at %q", e, err, want)
		}
	}
	for text, want := range map[string]string{
		sampleNative: "#/for", `{"for":"a"}`: "#/for", `{"for":{"id":"a"}}`: "#/for", `{"for":{"id":"a","access":"public"}}`: "#/protocol",
	} {
		if _, err := ParseNativeFile([]byte(text)); faultAt(err) != want {
			t.Errorf("%.60s: got %v, want a fault at %q", text, err, want)
		}
	}
}

func TestTheSizeOfANativeFileLeavesOutItsOwner(t *testing.T) {
	for extra, want := range []error{nil, ErrTooLarge} {
		native := edit(sampleNative, "sum", "sum"+strings.Repeat("x", MaxNativeSize-len(sampleNative)+extra))
		text, err := EncodeNativeFile(Entry{ID: "a", Access: Public}, []byte(native))
		if err == nil {
			_, err = ParseNativeFile(text)
		}
		if !errors.Is(err, want) {
			t.Errorf("%d bytes: got %v, want %v", len(native), err, want)
		}
	}
}

func TestHostOnlyEndpoints(t *testing.T) {
	for url, want := range map[string]bool{
		"stdio:memory": true, "STDIO:my%20server": true, "http://LocalHost.:3001/mcp": true, "http://app.localhost/": true,
		"http://127.8.0.1:{port}/{path}": true, "grpc://[::1]:50051": true, "http://[::ffff:127.0.0.1]/": true,
		"http://0.0.0.0:80": true, "http://[::]/": true,

		"pkg:npm/%40modelcontextprotocol/server-memory@1.0.0": false, "pkg:pypi/localhost": false, "pkg:oci/a@sha256%3Aab?repository_url=b/c": false,
		"https://localhost.example.com/": false, "http://localhost@example.com/": false, "http://10.0.0.1/": false, "https://{host}/": false,
	} {
		for _, edition := range []string{`"1.0.0"`, `"1.0"`} {
			d, err := ParseDescriptor([]byte(edit(sampleDescriptor, `"1.0.0"`, edition, "https://api.example.com/translate", url, `"description": ""`, `"description": "d"`)))
			if err != nil || d.Endpoint.HostOnly() != want {
				t.Errorf("%s in %s: want host-only to be %v; the error is %v", url, edition, want, err)
			}
		}
	}
}
