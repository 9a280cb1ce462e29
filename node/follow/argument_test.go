package follow

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

func TestConfigurationIsWatched(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	high, low, dir := newHost(t, tools("high")), newHost(t, tools("low")), t.TempDir()
	path := save(t, dir, "mcp.json", `{"servers": {"high": {"url": %q}, "us": {"command": "skillnode", "args": ["mcp"]}}}`, high.url)
	r := record(t, never, path)
	r.await("high:public")
	if parts := r.last().Parts; len(parts) != 1 || parts[0].Name != "high ("+high.url+")" {
		t.Errorf("status: %+v", parts)
	}

	// As editors save: the file is moved away, and a new one takes its name.
	must(t, os.Rename(path, path+"~"))
	must(t, os.Rename(save(t, dir, "draft", `{"servers": {"high": {"url": "%s/edited"}, "low": {"url": %q}, "odd": {"url": "${UNSET}"}}}`, high.url, low.url), path))
	r.await("high:public low:public")
	r.awaitProblem("UNSET")

	for text, words := range map[string]string{`{"servers": {"hi`: "ends too soon", "": "it is empty", "oops": "neither"} {
		save(t, dir, "mcp.json", "%s", text)
		r.awaitProblem(words)
	}
	save(t, dir, "mcp.json", `{"servers": {"high": {"url": %q, "disabled": true}, "low": {"url": %q}}}`, high.url, low.url)
	r.await("low:public")
	must(t, os.Remove(path))
	r.await("")
	r.awaitProblem("mcp.json")
	must(t, os.Rename(path+"~", path))
	r.await("high:public")
	r.wantHistory("high:public", "high:public low:public", "low:public", "", "high:public")
}

func TestBrokenFileNeitherPublishesNorKeepsPublic(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	dir := t.TempDir()
	save(t, dir, "mcp.json", `{"mcpServers": {"tides": {"url": %q}}}`, newHost(t, tools("high")).url)
	r := record(t, never, save(t, dir, "sources.json", `{"sources": [{"from": "mcp.json"}]}`))
	r.await("high:public")

	save(t, dir, "mcp.json", `{"mcpServers": {`)
	r.awaitProblem("followed as it was")
	r.wantHistory("high:public")
	save(t, dir, "sources.json", `{"sources": [{"from": "mcp.json", "access": "private"}]}`)
	r.await("high:private")

	save(t, dir, "sources.json", `{"sources": [{"from": "mcp.json", "acess": "private"}]}`)
	r.awaitProblem("sources.json: source 1")
	r.wantHistory("high:private")
	save(t, dir, "sources.json", `{"sources": [{"from": "mcp.json"}]}`)
	r.awaitProblem("it stays private")
	r.await("high:private")
}

func TestSavedDescriptionIsWatched(t *testing.T) {
	t.Parallel()
	const list = `{"url": "https://example.com/mcp", "tools": [{"name": %q, "inputSchema": {"type": "object"}}]}`
	dir := t.TempDir()
	r := record(t, never, save(t, dir, "tools.json", list, "high"))
	r.await("high:public")
	save(t, dir, "tools.json", list, "low")
	r.await("low:public")
	r.wantHistory("high:public", "low:public")
}

func TestAFileThatIsSavedWithoutEndIsRead(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	const text = `{"servers": {"tides": {"url": %q}}} // %v`
	dir, low := t.TempDir(), newHost(t, tools("low"))
	r := record(t, never, save(t, dir, "mcp.json", text, newHost(t, tools("high")).url, ""))
	r.await("high:public")
	testkit.Eventually(t, func() error { // which asks more often than a file takes to settle
		must(t, os.Rename(save(t, dir, "draft", text, low.url, time.Now()), filepath.Join(dir, "mcp.json")))
		if got := summary(r.last()); got != "low:public" {
			return errors.New(got)
		}
		return nil
	})
}

func TestASwitchInAnotherFileIsWatched(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := record(t, never, save(t, dir, ".mcp.json", `{"mcpServers": {"tides": {"url": %q}}}`, newHost(t, tools("high")).url))
	r.await("high:public")
	testkit.Tree{".claude/settings.local.json": `{"disabledMcpjsonServers": ["tides"]}`}.Write(t, dir)
	r.await("")
}
