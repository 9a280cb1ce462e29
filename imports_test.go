// Package skillnode_test checks the shape of the whole module.
package skillnode_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/skillnode/skillnode/"

// layers lists every package, lowest first. One may import only those of earlier layers.
var layers = [][]string{
	{
		"skill", "node/problem", "node/call", "internal/base/loop", "internal/base/atomicfile", "internal/base/fetch", "internal/base/escape",
		"internal/base/git", "internal/audit", "internal/serverjson", "internal/install/guard", "internal/trust/domain", "internal/base/plain",
		"internal/source/watch", "internal/tree/codec", "internal/catalog/search", "internal/view/webui", "internal/mcpheader",
	},
	{"internal/team", "internal/publisher/history"},
	{
		"store", "internal/upstream", "node/listing", "node/source", "internal/tree", "internal/trust/proof",
		"internal/cli/localnode", "internal/cli/terminal",
	},
	{"internal/door", "internal/upstream/access", "internal/upstream/remote"},
	{
		"internal/upstream/config", "internal/upstream/mcpclient", "internal/source/folder", "internal/source/mirror",
		"internal/upstream/a2aclient", "internal/source/stored", "internal/replica", "internal/replica/cache", "internal/trust/origin",
		"internal/embedding",
	},
	{"internal/choice"},
	{"internal/catalog"},
	{"dht/internal/xslices"},
	{"dht/internal/wire"},
	{"dht/internal/kad", "dht/internal/share", "dht/internal/admission", "dht/internal/calls"},
	{"dht/internal/mesh", "dht/internal/blobs", "dht/internal/query"},
	{"dht/internal/presence", "dht/internal/relay"},
	{"dht", "internal/publisher", "internal/convert"},
	{"internal/replica/sharing", "internal/upstream/probe", "internal/source/agentskills"},
	{"node", "node/follow", "node/funcs", "internal/importer", "internal/install"},
	{"internal/view"},
	{"internal/install/keep", "internal/view/ssp", "internal/view/mcpserver", "internal/view/agentcard", "internal/view/offer"},
	{"internal/view/registry", "internal/view/skillindex"},
	{"internal/cli/client"},
	{"httpbridge"},
	{"cmd/skillnode", "examples/embed", "examples/swarm", "packaging"},
}

// forbidden has the imports, direct or not, that the layers would allow and the design does not.
var forbidden = []struct{ from, to, why string }{
	{"dht", module + "store", "the network must work with no disk"},
	{"dht", module + "internal/catalog", "the catalog has private skills, which the network must not be able to reach"},
	{"skill", "github.com/libp2p/", "reading a document must not cost a networking stack"},
	{"node", "github.com/spf13/", "flags and the environment belong to the command"},
	{"node", "github.com/modelcontextprotocol/", "embedding must not cost the MCP SDK"},
	{"internal/convert", "github.com/modelcontextprotocol/", "it converts what was read, and reads nothing"},
	{"internal/convert", module + "internal/cli", "it converts, and prints nothing"},
	{"internal/catalog", module + "internal/trust/origin", "a list in memory must not cost an HTTP verifier"},
	{"cmd/skillnode", "github.com/blevesearch/bleve/", "bleve is only a benchmark's baseline"},
	{"cmd/skillnode", module + "internal/test", "test support stays out of the product"},
}

func goList(t *testing.T, format string) map[string][]string {
	out, err := exec.Command("go", "list", "-f", `{{if .GoFiles}}{{.ImportPath}} {{join `+format+` " "}}{{end}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		packages[strings.TrimPrefix(fields[0], module)] = fields[1:]
	}
	return packages
}

func layerOf(name string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, name) })
}

func TestImportsPointDown(t *testing.T) {
	for name, imports := range goList(t, ".Imports") {
		if strings.Contains(name, "internal/test") || name == "bench" || name == "examples/skills" {
			continue
		}
		if layerOf(name) < 0 {
			t.Errorf("%s is in no layer", name)
		}
		for _, imported := range imports {
			if ours, ok := strings.CutPrefix(imported, module); ok && layerOf(ours) >= layerOf(name) {
				t.Errorf("%s imports %s, which is not below it", name, ours)
			}
		}
	}
}

func TestForbiddenDependencies(t *testing.T) {
	dependencies := goList(t, ".Deps")
	for _, rule := range forbidden {
		if len(dependencies[rule.from]) == 0 {
			t.Errorf("there is no package %s", rule.from)
		}
		if i := slices.IndexFunc(dependencies[rule.from], func(d string) bool { return strings.HasPrefix(d, rule.to) }); i >= 0 {
			t.Errorf("%s depends on %s: %s", rule.from, dependencies[rule.from][i], rule.why)
		}
	}
}
