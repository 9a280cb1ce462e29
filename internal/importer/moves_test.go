package importer

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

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
		wantEqual(t, "written", mustRun(t, opts, old).Written, []string{timeFile, alarmFile})
		if removeOld {
			must(t, os.Remove(old))
		}
		wantEqual(t, "counts of a copy", mustRun(t, opts, save(t, dir, "copy.json", twoTools)).Counts, Counts{Unchanged: 2})
		report := mustRun(t, opts, save(t, dir, "tools (1).json", strings.Replace(twoTools, "Old", "New", 1)))
		wantEqual(t, "written", report.Written, []string{timeFile})
		wantEqual(t, "published", len(published(t, opts.Out)), 2)
	}
}

func TestCardUnderAnotherNameKeepsItsIDs(t *testing.T) {
	dir, opts := t.TempDir(), Options{Out: t.TempDir()}
	text := card("https://a.example.com", "")
	mustRun(t, opts, save(t, dir, "card.json", text))
	copied := save(t, dir, "copy.json", text)
	wantEqual(t, "counts", mustRun(t, opts, copied).Counts, Counts{Unchanged: 1})
	must(t, os.Remove(copied))
	report := mustRun(t, opts, save(t, dir, "next.json", strings.Replace(text, "1.0.0", "2.0.0", 1)))
	wantEqual(t, "files", [][]string{report.Written, report.Replaced}, [][]string{{"com.example.a.plan-v2.json"}, {"com.example.a.plan-v1.json"}})
}

func TestOnlyACollisionAddsAMark(t *testing.T) {
	var marked []string
	for _, name := range []string{"tools.json", "other.json"} {
		dir, opts := t.TempDir(), underPrefix(t)
		first := save(t, dir, "tools.json", twoTools)
		mustRun(t, opts, first)
		before := files(t, opts.Out)[timeFile]
		must(t, os.Remove(first))

		opts.Endpoint = "https://other.example.com/mcp"
		second := save(t, dir, name, `[{"name":"get_time"}]`)
		marked = append(marked, mustRun(t, opts, second).Written...)
		wantEqual(t, "the first server's tool", files(t, opts.Out)[timeFile], before)

		must(t, os.Remove(filepath.Join(opts.Out, timeFile)))
		wantEqual(t, "counts with the plain id unused", mustRun(t, opts, second).Counts, Counts{Unchanged: 1})
	}
	wantEqual(t, "marked", marked, []string{marked[0], marked[0]})
	wantEqual(t, "without its mark", regexp.MustCompile(`-[0-9a-f]{6}(-v1)$`).ReplaceAllString(strings.TrimSuffix(marked[0], ".json"), "$1")+".json", timeFile)
}

func TestPrivateSourceUnderAnotherNameStaysPrivate(t *testing.T) {
	dir, opts := t.TempDir(), underPrefix(t)
	opts.Access = skill.Private
	mustRun(t, opts, save(t, dir, "tools.json", twoTools))
	opts.Access = ""
	mustRun(t, opts, save(t, dir, "new.json", `[{"name":"get_time","description":"New."},{"name":"added"}]`))
	for _, d := range published(t, opts.Out) {
		wantEqual(t, d.ID, d.Access, skill.Private)
	}
}

func TestNoCopyUndoesTheUsersFile(t *testing.T) {
	dir, opts := t.TempDir(), underPrefix(t)
	mustRun(t, opts, save(t, dir, "tools.json", twoTools))
	mine := strings.Replace(files(t, opts.Out)[timeFile], `"public"`, `"private"`, 1)
	save(t, opts.Out, timeFile, mine)
	save(t, opts.Out, "by-hand.json", strings.Replace(mine, "get-time", "added", 1))
	report := mustRun(t, opts, save(t, dir, "new.json", `[{"name":"get_time","description":"New."},{"name":"added"}]`))
	wantEqual(t, "kept", report.Kept, []string{"by-hand.json", timeFile})
	wantEqual(t, "published", len(published(t, opts.Out)), 3)
}
