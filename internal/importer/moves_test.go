package importer

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testmcp"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/skill"
)

const (
	twoTools  = `[{"name":"get_time","description":"Old."},{"name":"set_alarm"}]`
	timeFile  = "com.example.get-time-v1.json"
	alarmFile = "com.example.set-alarm-v1.json"
)

func underPrefix(t *testing.T) Options {
	return Options{Out: t.TempDir(), Loader: with(upstream.Options{Endpoint: testEndpoint, Prefix: "com.example"})}
}

func TestSourceUnderAnotherNameKeepsItsIDs(t *testing.T) {
	for _, removeOld := range []bool{true, false} {
		dir, opts := t.TempDir(), underPrefix(t)
		old := save(t, dir, "tools.json", twoTools)
		testkit.WantEqual(t, "written", mustRun(t, opts, old).Written, []string{timeFile, alarmFile})
		if removeOld {
			testkit.Must(t, os.Remove(old))
		}
		testkit.WantEqual(t, "counts of a copy", mustRun(t, opts, save(t, dir, "copy.json", twoTools)).Counts, Counts{Unchanged: 2})
		report := mustRun(t, opts, save(t, dir, "tools (1).json", strings.Replace(twoTools, "Old", "New", 1)))
		testkit.WantEqual(t, "written", report.Written, []string{timeFile})
		testkit.WantEqual(t, "published", len(published(t, opts.Out)), 2)
	}
}

func TestCardUnderAnotherNameKeepsItsIDs(t *testing.T) {
	dir, opts := t.TempDir(), Options{Out: t.TempDir()}
	text := testkit.Card("https://a.example.com", "")
	mustRun(t, opts, save(t, dir, "card.json", text))
	copied := save(t, dir, "copy.json", text)
	testkit.WantEqual(t, "counts", mustRun(t, opts, copied).Counts, Counts{Unchanged: 1})
	testkit.Must(t, os.Remove(copied))
	report := mustRun(t, opts, save(t, dir, "next.json", strings.Replace(text, "1.0.0", "2.0.0", 1)))
	testkit.WantEqual(t, "files", [][]string{report.Written, report.Replaced}, [][]string{{"com.example.a.plan-v2.json"}, {"com.example.a.plan-v1.json"}})
}

func TestOnlyACollisionAddsAMark(t *testing.T) {
	var marked []string
	for _, name := range []string{"tools.json", "other.json"} {
		dir, opts := t.TempDir(), underPrefix(t)
		first := save(t, dir, "tools.json", twoTools)
		mustRun(t, opts, first)
		before := files(t, opts.Out)[timeFile]
		testkit.Must(t, os.Remove(first))

		opts.Endpoint = "https://other.example.com/mcp"
		second := save(t, dir, name, `[{"name":"get_time"}]`)
		marked = append(marked, mustRun(t, opts, second).Written...)
		testkit.WantEqual(t, "the first server's tool", files(t, opts.Out)[timeFile], before)

		testkit.Must(t, os.Remove(filepath.Join(opts.Out, timeFile)))
		testkit.WantEqual(t, "counts with the plain id unused", mustRun(t, opts, second).Counts, Counts{Unchanged: 1})
	}
	testkit.WantEqual(t, "marked", marked, []string{marked[0], marked[0]})
	testkit.WantEqual(t, "without its mark", regexp.MustCompile(`-[0-9a-f]{6}(-v1)$`).ReplaceAllString(strings.TrimSuffix(marked[0], ".json"), "$1")+".json", timeFile)
}

func TestPrivateSourceUnderAnotherNameStaysPrivate(t *testing.T) {
	dir, opts := t.TempDir(), underPrefix(t)
	opts.Access = skill.Private
	mustRun(t, opts, save(t, dir, "tools.json", twoTools))
	opts.Access = ""
	mustRun(t, opts, save(t, dir, "new.json", `[{"name":"get_time","description":"New."},{"name":"added"}]`))
	for _, d := range published(t, opts.Out) {
		testkit.WantEqual(t, d.ID, d.Access, skill.Private)
	}
}

func TestNoCopyUndoesTheUsersFile(t *testing.T) {
	dir, opts := t.TempDir(), underPrefix(t)
	mustRun(t, opts, save(t, dir, "tools.json", twoTools))
	mine := strings.Replace(files(t, opts.Out)[timeFile], `"public"`, `"private"`, 1)
	save(t, opts.Out, timeFile, mine)
	save(t, opts.Out, "by-hand.json", strings.Replace(mine, "get-time", "added", 1))
	report := mustRun(t, opts, save(t, dir, "new.json", `[{"name":"get_time","description":"New."},{"name":"added"}]`))
	testkit.WantEqual(t, "kept", report.Kept, []string{"by-hand.json", timeFile})
	testkit.WantEqual(t, "published", len(published(t, opts.Out)), 3)
}

// An earlier release named a local server's skills after the server and its year.
func TestAFolderKeepsIDsThatANewOneWouldNotGet(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "clock", Version: "2025.4.25"}, nil)
	testmcp.Add(server, "now")
	url := serve(t, testmcp.Streamable(server))
	configuration := save(t, t.TempDir(), "mcp.json", `{"mcpServers": {"time": {"url": "`+url+`"}}}`)
	out := t.TempDir()
	testkit.WantEqual(t, "in a new folder", mustRun(t, Options{Out: out}, configuration).Written, []string{"time.now-v1.json"})

	old := t.TempDir()
	for name, text := range files(t, out) {
		rename := strings.NewReplacer("time.now-v1", "clock.now-v2025")
		save(t, old, rename.Replace(name), rename.Replace(text))
	}
	root, err := os.OpenRoot(old)
	testkit.Must(t, err)
	defer root.Close()
	rec, err := readRecord(root)
	testkit.Must(t, err)
	file, texts := rec.Files["clock.now-v2025.json"], files(t, old)
	file.SHA256, file.Native = convert.Digest([]byte(texts["clock.now-v2025.json"])), convert.Digest([]byte(texts["clock.now-v2025.native"]))
	rec.Files["clock.now-v2025.json"] = file
	testkit.Must(t, rec.save(root))
	testkit.WantEqual(t, "in the old one", mustRun(t, Options{Out: old}, configuration).Unchanged, []string{"clock.now-v2025.json"})
}
