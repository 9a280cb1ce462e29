package importer

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/upstream"
)

const oneTool = `[{"name":"get_time","description":"Tells the time.","inputSchema":{"type":"object","properties":{"zone":{"type":"string","default":"UTC"}}}}]`

func TestUnknownFormatsNameTheKnownOnes(t *testing.T) {
	for document, cause := range map[string]string{
		"":                                  "empty",
		"<html>":                            "not JSON",
		"{\n\"tools\": [":                   "cut short",
		`{"tools":[],"tools":[]}`:           "repeated",
		`42`:                                "unknown",
		`[{"name":"Ann","age":3}]`:          "unknown",
		`{"tools":["hammer"]}`:              "unknown",
		`{"name":"Ann","skills":["Go"]}`:    "unknown",
		`{"name":"@a/b","version":"1.0.0"}`: "unknown",
		`{"openapi":"3.1.0","servers":[]}`:  "unknown",
		`{"protocol":{},"provider":{}}`:     "already a skill descriptor",
		`{"jsonrpc":"2.0","error":{"message":"no session"}}`: "no session",
	} {
		out := filepath.Join(t.TempDir(), "out")
		report, err := Run(t.Context(), []string{save(t, t.TempDir(), "odd.json", document)}, Options{Out: out})
		testkit.WantMention(t, err, "odd.json", cause)
		if cause == "unknown" {
			testkit.WantMention(t, err, "MCP tool list", "server.json", "A2A agent card")
		}
		testkit.WantEqual(t, "counts", report.Counts, Counts{Failed: 1})
		if _, err := os.Stat(out); err == nil {
			t.Error("the folder was made for nothing")
		}
	}
}

func TestOneBadThingStopsNothingElse(t *testing.T) {
	dir := t.TempDir()
	var steps [][2]int
	report, err := Run(t.Context(), []string{
		filepath.Join(dir, "absent.json"),
		save(t, dir, "tools.json", oneTool),
		save(t, dir, "card.json", `{"url":"https://a.example.com","skills":[null,{"id":"ok","description":"`+strings.Repeat("é", 40_000)+`"},
			{"id":"huge\u001b[2J","parameters":{"properties":{"a":{"description":"`+strings.Repeat("x", 2<<20)+`"}}}}]}`),
	}, Options{Out: t.TempDir(), Progress: func(done, total int) { steps = append(steps, [2]int{done, total}) }})
	testkit.WantMention(t, err, "absent.json", "add --endpoint")
	testkit.WantEqual(t, "counts", report.Counts, Counts{Written: 1, Skipped: 2, Failed: 2})
	testkit.WantMention(t, report.Skipped, "neither id nor name", `huge\x1b[2J`, "1 MiB")
	testkit.WantMention(t, report.Notes, "cut to 24 KiB")
	testkit.WantEqual(t, "progress", steps, [][2]int{{1, 3}, {2, 3}, {3, 3}, {4, 4}})
}

func TestBadOptions(t *testing.T) {
	out := t.TempDir()
	for flag, opts := range map[string]Options{
		"--out":      {},
		"--prefix":   {Out: out, Loader: with(upstream.Options{Prefix: "../up"})},
		"--endpoint": {Out: out, Loader: with(upstream.Options{Endpoint: "localhost:8080"})},
		"--access":   {Out: out, Loader: with(upstream.Options{Access: "Private"})},
		"--type":     {Out: out, Loader: with(upstream.Options{Type: "tool"})},
	} {
		_, err := Run(t.Context(), nil, opts)
		testkit.WantEqual(t, flag+" is wrong usage", errors.Is(err, ErrUsage), true)
		testkit.WantMention(t, err, flag)
	}
}
