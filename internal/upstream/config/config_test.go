package config_test

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/internal/upstream/access"
	"github.com/skillnode/skillnode/internal/upstream/config"
	"github.com/skillnode/skillnode/skill"
)

var environment = map[string]string{"KEY": "s3cret", "PORT": "3001", "EMPTY": "", "HOME": "/home/u", "LEVEL": "private"}

var loader = config.Loader{LookupEnv: func(name string) (string, bool) {
	value, set := environment[name]
	return value, set
}}

// folder writes files, given as name and content in turn, and returns the path of the first.
func folder(t *testing.T, files ...string) (dir, first string) {
	t.Helper()
	dir = t.TempDir()
	for file := range slices.Chunk(files, 2) {
		path := filepath.Join(dir, file[0])
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(file[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir, filepath.Join(dir, files[0])
}

// load reads the first of the files, and describes the outcome with the folder as DIR.
func load(t *testing.T, files ...string) string {
	t.Helper()
	dir, first := folder(t, files...)
	return strings.ReplaceAll(describe(loader.Load(first)), dir, "DIR")
}

// describe gives a line to each target, problem and error.
func describe(result config.Result, err error) string {
	var lines []string
	for _, t := range access.Readable(result.Targets) {
		words := []string{t.Name, t.URL, t.Path}
		add := func(present bool, format string, values ...any) {
			if present {
				words = append(words, fmt.Sprintf(format, values...))
			}
		}
		if c := t.Command; c != nil {
			add(true, "%q in %s", append([]string{c.Program}, c.Args...), c.Dir)
			for _, name := range slices.Sorted(maps.Keys(c.Env)) {
				add(true, "%s=%s", name, c.Env[name])
			}
		}
		add(t.SSE, "sse")
		for _, name := range slices.Sorted(maps.Keys(t.Header)) {
			add(true, "<%s: %s>", name, t.Header.Get(name))
		}
		add(t.Tools.On != nil, "only%v", t.Tools.On)
		add(t.Tools.Off != nil, "not%v", t.Tools.Off)
		var values []string
		for _, v := range t.Variables {
			if !slices.Contains(values, v.Value) {
				values = append(values, v.Value)
			}
		}
		add(values != nil, "secrets%v", values)
		words = append(words, t.Endpoint, t.Prefix, string(t.Access), string(t.Type))
		lines = append(lines, strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " "))
	}
	for _, problem := range result.Problems {
		lines = append(lines, "problem: "+problem.Error())
	}
	for _, note := range result.Notes {
		lines = append(lines, "note: "+note.Error())
	}
	if err != nil {
		lines = append(lines, "error: "+err.Error())
	}
	return strings.Join(lines, "\n")
}

func want(t *testing.T, got string, lines ...string) {
	t.Helper()
	if expected := strings.Join(lines, "\n"); got != expected {
		t.Errorf("got\n%s\nwant\n%s", got, expected)
	}
}

func TestURL(t *testing.T) {
	l := config.Loader{Header: http.Header{"X-Key": {"k"}}, Options: upstream.Options{Access: skill.Private}}
	want(t, describe(l.Load("https://example.com/mcp?a=${B}")), "https://example.com/mcp?a=${B} <X-Key: k> private")
	for _, argument := range []string{"ftp://example.com/s3cret", "http://u:s3cret@", "example.com/mcp/s3cret", "localhost:3001/mcp?k=s3cret"} {
		if _, err := l.Load(argument); err == nil || strings.Contains(err.Error(), "s3cret") || !strings.Contains(err.Error(), "https://") {
			t.Errorf("%s: %v", argument, err)
		}
	}
}

func TestSavedDescriptionsAreHandedOn(t *testing.T) {
	for _, text := range []string{
		`{"tools": [{"name": "a"}], "sources": ["a paper"], "mcp": {"version": 1}}`,
		`{"servers": [{"name": "com.example/a"}]}`,
		`{"name": "agent", "skills": [], "extensions": {"a": {}}}`,
		`[{"name": "a"}]`,
		"event: message\ndata: {}\n\n",
	} {
		want(t, load(t, "saved.json", text), "DIR/saved.json")
		want(t, describe(loader.Parse([]byte(text))), "-")
	}
}

func TestStandardInputStartsNoCommandAndReadsNoSecrets(t *testing.T) {
	const servers = `{"mcpServers": {"a": {"command": "a"}, "b": {"url": "http://b/"}}}`
	const refusal = ": a: only a local file may start a command, and this came from standard input; save it as a file"
	want(t, describe(loader.Parse([]byte(servers))), "b http://b/", "problem: -"+refusal)

	_, file := folder(t, "mcp.json", servers)
	want(t, describe(loader.Parse(fmt.Appendf(nil, `{"sources": [{"from": %q}]}`, file))), "b http://b/", "problem: "+file+refusal)
	want(t, describe(loader.Parse(fmt.Appendf(nil, `{"mcp": {"a": {"url": "http://a/?k={file:%s}"}}}`, file))),
		"problem: -: a: it names a file of secrets, which standard input may not; save it as a file")

	want(t, describe(loader.Parse([]byte("[mcp_servers.a]\nurl = 'http://a/'"))), "a http://a/")
	want(t, describe(loader.Parse([]byte("extensions:\n  a:\n    uri: http://a/"))), "a http://a/")
}

func TestFilesIncludeThoseThatAreMissing(t *testing.T) {
	dir, first := folder(t,
		"sources.json", `{"sources": [{"from": "mcp.json"}, {"from": "mcp.json"}, {"from": "later.json"}]}`,
		"mcp.json", `{"servers": {"a": {"command": "a", "envFile": ".env"}}}`)
	result, _ := loader.Load(first)
	want(t, strings.ReplaceAll(strings.Join(result.Files, " "), dir+"/", ""), "sources.json mcp.json .env later.json")

	result, err := loader.Load(filepath.Join(dir, "later.json"))
	if err == nil || len(result.Files) != 1 {
		t.Errorf("got %v and %v", result, err)
	}
}
