package convert

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/serverjson"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/skill"
)

const testEndpoint = "https://mcp.example.com/mcp"

const oneTool = `[{"name":"get_time","description":"Tells the time.","inputSchema":{"type":"object","properties":{"zone":{"type":"string","default":"UTC"}}}}]`

func saved(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	testkit.Must(t, err)
	return string(content)
}

func parse(t testing.TB, text string) Document {
	t.Helper()
	doc, err := Parse([]byte(text))
	testkit.Must(t, err)
	return doc
}

// live is what a target gives if it is an MCP server of that name.
func live(t testing.TB, target upstream.Target, name string, tools ...string) Document {
	t.Helper()
	listing := Listing{ServerInfo: fmt.Appendf(nil, `{"name":%q,"version":"1.2.3"}`, name), URL: target.URL, Transport: serverjson.Streamable}
	for _, tool := range tools {
		listing.Tools = append(listing.Tools, jsontext.Value(tool))
	}
	return listing.Document()
}

func atEndpoint() upstream.Target {
	return upstream.Target{Options: upstream.Options{Endpoint: testEndpoint}}
}

type converted struct {
	*skill.Descriptor
	native string
}

func convertAll(t testing.TB, target upstream.Target, doc Document) ([]converted, Result) {
	t.Helper()
	result, err := Convert(target, doc)
	testkit.Must(t, err)
	var all []converted
	for _, s := range result.Skills {
		d, err := skill.ParseDescriptor(s.Descriptor)
		testkit.Must(t, err)
		all = append(all, converted{d, string(s.Native)})
	}
	return all, result
}

func only(t testing.TB, target upstream.Target, doc Document) converted {
	t.Helper()
	all, result := convertAll(t, target, doc)
	if len(all) != 1 {
		t.Fatalf("got %d skills; skipped: %v", len(all), result.Skipped)
	}
	return all[0]
}

// convertOne converts a document that describes one skill. A tool list with no URL is given one.
func convertOne(t testing.TB, text string) converted {
	t.Helper()
	doc := parse(t, text)
	if doc.format == toolList && !strings.Contains(text, `"url"`) {
		return only(t, atEndpoint(), doc)
	}
	return only(t, upstream.Target{}, doc)
}
