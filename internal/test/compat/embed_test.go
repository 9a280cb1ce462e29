package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

const module = "github.com/skillnode/skillnode"

// wrappers make a package of each Go fragment in the release's docs/embed.md, in order.
var wrappers = []string{
	`package fragment
	import ("context"; "fmt"; "time"; "` + module + `/node"; "` + module + `/skill")
	%s`,
	`package fragment
	import ("net/http"; "` + module + `/httpbridge"; "` + module + `/node")
	func mount(n *node.Node, mux *http.ServeMux, isEmployee func(*http.Request) bool) { %s }`,
}

// testEmbedding builds in a module of its own, which can reach nothing internal.
func testEmbedding(t *testing.T, source string) {
	dir := t.TempDir()
	for _, name := range []string{"go.mod", "go.sum"} {
		writeFile(t, dir, name, readFile(t, testkit.Root(), name))
	}
	run(t, dir, "go", "mod", "edit", "-module=embedder", "-require="+module+"@v0.0.0", "-replace="+module+"="+testkit.Root())

	fragments := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllSubmatch(readFile(t, source, "docs", "embed.md"), -1)
	if len(fragments) != len(wrappers) {
		t.Fatalf("the page has %d fragments, want %d", len(fragments), len(wrappers))
	}
	for i, fragment := range fragments {
		writeFile(t, dir, fmt.Sprintf("fragment%d/fragment.go", i), fmt.Appendf(nil, wrappers[i], fragment[1]))
	}
	must(t, os.CopyFS(filepath.Join(dir, "examples"), os.DirFS(filepath.Join(source, "examples"))))
	writeFile(t, dir, "calls/calls.go", readFile(t, "testdata", "calls.go"))
	run(t, dir, "go", "build", "-race=false", "-buildvcs=false", "./...")
}
