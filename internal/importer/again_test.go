package importer

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/skill"
)

// changing serves whatever its pointer holds.
func changing(t *testing.T, first string) (string, *atomic.Value) {
	var document atomic.Value
	document.Store(first)
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, document.Load()) })), &document
}

func TestOtherOptionsReplaceTheOldFiles(t *testing.T) {
	const list = `{"url":"https://mcp.example.com","tools":` + oneTool + `}`
	for _, document := range []string{list, testkit.Card("https://a.example.com", ""), testkit.RegistryEntry("1.0.0", true, testkit.PlainRemote)} {
		url, _ := changing(t, document)
		for _, source := range []string{url, save(t, t.TempDir(), "source.json", document)} {
			opts := Options{Out: t.TempDir()}
			mustRun(t, opts, source)
			opts.Prefix, opts.Access = "org.example", skill.Private
			testkit.WantEqual(t, "counts with a prefix", mustRun(t, opts, source).Counts, Counts{Written: 1, Replaced: 1})
			opts.Access = ""
			for _, opts.Endpoint = range []string{"https://typo.example.com", "https://right.example.com"} {
				testkit.WantEqual(t, "counts with an endpoint", mustRun(t, opts, source).Counts, Counts{Written: 1})
			}
			d := published(t, opts.Out)[0]
			testkit.WantEqual(t, "what is left", []any{len(files(t, opts.Out)), d.Access, d.Endpoint.URL}, []any{3, skill.Private, opts.Endpoint})
		}
	}
}

func TestOneFileForTwoDeployments(t *testing.T) {
	source, opts := save(t, t.TempDir(), "tools.json", oneTool), Options{Out: t.TempDir()}
	for _, name := range []string{"staging", "live"} {
		opts.Prefix, opts.Endpoint = name, "https://"+name+".example.com"
		testkit.WantEqual(t, "counts", mustRun(t, opts, source).Counts, Counts{Written: 1})
	}
}

func TestOnlyTheUserWidensAccess(t *testing.T) {
	url, document := changing(t, testkit.Card("https://a.example.com", `,"authentication":{"schemes":["bearer"]}`))
	opts := Options{Out: t.TempDir()}
	mustRun(t, opts, url)
	document.Store(testkit.Card("https://a.example.com", ""))
	mustRun(t, opts, url)
	testkit.WantEqual(t, "access", published(t, opts.Out)[0].Access, skill.Restricted)
	opts.Access = skill.Public
	mustRun(t, opts, url)
	testkit.WantEqual(t, "access", published(t, opts.Out)[0].Access, skill.Public)
}

func TestServersThatARegistryDeletedAreStale(t *testing.T) {
	entry := func(name, status string) string {
		return fmt.Sprintf(`{"name":"com.example/%s","status":%q,"remotes":[%s]}`, name, status, testkit.PlainRemote)
	}
	page := func(more string, entries ...string) string {
		return `{"servers":[` + strings.Join(entries, ",") + `]` + more + `}`
	}
	url, document := changing(t, page("", entry("edited", ""), entry("gone", ""), entry("marked", ""), entry("stays", "")))
	opts := Options{Out: t.TempDir()}
	names := mustRun(t, opts, url).Written
	save(t, opts.Out, names[0], files(t, opts.Out)[names[0]]+" ")

	document.Store(page(`,"metadata":{"nextCursor":"same"}`, entry("stays", "")))
	testkit.WantEqual(t, "stale after a part", mustRun(t, opts, url).Stale, nil)
	document.Store(page("", entry("marked", "deleted"), entry("stays", "")))
	testkit.WantEqual(t, "stale", mustRun(t, opts, url).Stale, names[:3])
	opts.Prune = true
	report := mustRun(t, opts, url)
	testkit.WantEqual(t, "stale and pruned", [][]string{report.Stale, report.Pruned}, [][]string{names[:1], names[1:3]})
	testkit.WantEqual(t, "files, with the record", len(files(t, opts.Out)), 5)
}

func TestEditedNativeDescriptionIsKept(t *testing.T) {
	dir, opts := t.TempDir(), underPrefix(t)
	mustRun(t, opts, save(t, dir, "tools.json", twoTools))
	native := skill.NativePath(timeFile)
	mine := strings.Replace(files(t, opts.Out)[native], "Old.", "Mine.", 1)
	testkit.WantMention(t, mine, "Mine.", `"name": "get_time"`)
	save(t, opts.Out, native, mine)
	testkit.Must(t, os.Remove(filepath.Join(opts.Out, skill.NativePath(alarmFile))))

	report := mustRun(t, opts, save(t, dir, "tools.json", strings.Replace(twoTools, "Old.", "New.", 1)))
	testkit.WantEqual(t, "kept and written", [][]string{report.Kept, report.Written}, [][]string{{native}, {alarmFile}})
	testkit.WantEqual(t, "the edit", files(t, opts.Out)[native], mine)
}

func TestClientConfiguration(t *testing.T) {
	handler := mcp.NewStreamableHTTPHandler(pagedServer(nil), nil)
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Pin") != secret {
			http.Error(w, "who?", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	})) + "/" + secret + secret
	dir, opts := t.TempDir(), Options{Out: t.TempDir(), Prune: true}
	const command = `"local":{"command":"no-such-program"}`
	path := save(t, dir, "mcp.json", `{"mcpServers":{"clock":{"url":"`+url+`"},`+command+`}}`)

	opts.Header = http.Header{"X-Pin": {secret}}
	report := mustRun(t, opts, path)
	testkit.WantEqual(t, "counts", report.Counts, Counts{Written: 5, Skipped: 1})
	testkit.WantMention(t, report.Skipped, "local", "--run")
	wantNoLeak(t, opts.Out, report, nil)
	testkit.WantMention(t, string(published(t, opts.Out)[0].JSON()), `"id":"clock.tool-0-v2"`, "X-Pin")

	opts.Header, opts.Run = nil, true
	report, err := Run(t.Context(), []string{path}, opts)
	testkit.WantEqual(t, "counts when nothing can be read", report.Counts, Counts{Failed: 2})
	wantNoLeak(t, opts.Out, report, err)

	opts.Run = false
	report = mustRun(t, opts, save(t, dir, "mcp.json", `{"mcpServers":{`+command+`}}`))
	testkit.WantEqual(t, "counts without the server", report.Counts, Counts{Pruned: 5, Skipped: 1})
}

func TestSummaryGroupsRepeatedReasons(t *testing.T) {
	var remarks []convert.Remark
	for item := range strings.FieldsSeq("a b c d e") {
		remarks = append(remarks, convert.Remark{Source: "s", Item: item, Reason: "why"})
	}
	remarks[1].Reason = "other"
	testkit.WantEqual(t, "lines", Summary(remarks), []string{"s: a, c, d and 1 more: why", "s: b: other"})
}
