package importer

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/skill"
)

func TestAwkwardNamesGetSafeDistinctFiles(t *testing.T) {
	var tools []string
	for i, name := range []string{"../../up", `..\up`, "/etc/up", "up", "Up", "UP.", "u p", "u_p", "u-p", ".hidden", "nul", "時間", "天気", "a\x00b", strings.Repeat("long", 200), "twice", "twice"} {
		tools = append(tools, `{"name":`+quote(name)+`,"description":"`+strings.Repeat("d", i)+`"}`)
	}
	parent, dir := t.TempDir(), t.TempDir()
	opts := Options{Out: filepath.Join(parent, "out"), Loader: with(upstream.Options{Endpoint: testEndpoint, Prefix: "CON.example."})}
	report := mustRun(t, opts, save(t, dir, "tools.json", "["+strings.Join(tools, ",")+"]"))
	testkit.WantEqual(t, "published", len(published(t, opts.Out)), len(tools))
	testkit.WantEqual(t, "files, with the record", len(files(t, parent)), 2*len(tools)+1)
	portable := regexp.MustCompile(`^_con\.[a-z0-9.-]{1,240}\.json$`)
	for _, name := range report.Written {
		testkit.WantEqual(t, name+" is portable", portable.MatchString(name), true)
	}

	slices.Reverse(tools)
	testkit.WantEqual(t, "counts in reverse", mustRun(t, opts, save(t, dir, "tools.json", "["+strings.Join(tools, ",")+"]")).Counts, Counts{Unchanged: len(tools)})
}

func TestChangedSourceUpdatesOnlyUneditedFiles(t *testing.T) {
	dir, opts := t.TempDir(), Options{Out: t.TempDir(), Loader: with(upstream.Options{Endpoint: testEndpoint})}
	list := func(description string, names ...string) string {
		var tools []string
		for _, name := range names {
			tools = append(tools, `{"name":"`+name+`","description":"`+description+`"}`)
		}
		return save(t, dir, "tools.json", "["+strings.Join(tools, ",")+"]")
	}
	first := mustRun(t, opts, list("Old.", "a", "b", "c", "d", "e", "f")).Written
	plain, edited, renamed, deleted, checkedOut, dropped := first[0], first[1], first[2], first[3], first[4], first[5]
	old := files(t, opts.Out)
	mine := strings.Replace(old[edited], "Old.", "Mine.", 1)
	save(t, opts.Out, edited, mine)
	save(t, opts.Out, "sub/mine.json", old[renamed])
	save(t, opts.Out, checkedOut, strings.ReplaceAll(old[checkedOut], "\n", "\r\n"))
	testkit.Must(t, errors.Join(os.Remove(filepath.Join(opts.Out, renamed)), os.Remove(filepath.Join(opts.Out, deleted))))

	report := mustRun(t, opts, list("New.", "a", "b", "c", "d", "e"))
	testkit.WantEqual(t, "written", report.Written, []string{plain, deleted, checkedOut})
	testkit.WantEqual(t, "kept", report.Kept, []string{edited, "sub/mine.json"})
	testkit.WantEqual(t, "stale", report.Stale, []string{dropped})
	var descriptions []string
	for _, d := range published(t, opts.Out) {
		descriptions = append(descriptions, d.Description)
	}
	testkit.WantEqual(t, "descriptions", descriptions, []string{"New.", "Mine.", "Old.", "New.", "New.", "Old."})

	// Without the record nothing is known to be ours.
	save(t, opts.Out, recordFile, "{")
	_, err := Run(t.Context(), []string{list("Newer.", "a", "b")}, opts)
	testkit.WantMention(t, err, recordFile, "safe to delete")
	testkit.Must(t, os.Remove(filepath.Join(opts.Out, recordFile)))
	testkit.WantEqual(t, "counts", mustRun(t, opts, list("Newer.", "a", "b")).Counts, Counts{Kept: 2})
}

func TestNewIDReplacesTheOldFile(t *testing.T) {
	dir, opts := t.TempDir(), Options{Out: t.TempDir()}
	release := func(version string) string {
		return save(t, dir, version+".json", testkit.RegistryEntry(version, true, testkit.PlainRemote))
	}
	mustRun(t, opts, release("1.0.0"))
	testkit.WantEqual(t, "replaced", mustRun(t, opts, release("2.0.0")).Replaced, []string{"com.example.maps-v1.json"})
	testkit.WantMention(t, mustRun(t, opts, release("1.0.0")).Skipped, "a later version")

	name := "com.example.maps-v2.json"
	save(t, opts.Out, name, strings.Replace(files(t, opts.Out)[name], `"public"`, `"private"`, 1))
	testkit.WantEqual(t, "kept", mustRun(t, opts, release("3.0.0")).Kept, []string{name})
	testkit.WantEqual(t, "published", len(published(t, opts.Out)), 1)
}

func TestPrivateStaysPrivateUntilAsked(t *testing.T) {
	dir, out := t.TempDir(), t.TempDir()
	source := save(t, dir, "card.json", testkit.Card("https://a.example.com", ""))
	mustRun(t, Options{Out: out, Loader: with(upstream.Options{Access: skill.Private, Type: skill.Knowledge})}, source)
	testkit.WantEqual(t, "type", published(t, out)[0].CapabilityType, skill.Knowledge)

	save(t, dir, "card.json", testkit.Card("https://moved.example.com", ""))
	testkit.WantEqual(t, "counts", mustRun(t, Options{Out: out}, source).Counts, Counts{Written: 1, Replaced: 1})
	mustRun(t, Options{Out: out, Loader: with(upstream.Options{Prefix: "org.example"})}, source)
	for _, d := range published(t, out) {
		testkit.WantEqual(t, "access", d.Access, skill.Private)
	}
	mustRun(t, Options{Out: out, Loader: with(upstream.Options{Access: skill.Public})}, source)
	testkit.WantEqual(t, "access", published(t, out)[0].Access, skill.Public)
}

func TestFilesOfOneNameInDifferentFolders(t *testing.T) {
	dir := t.TempDir()
	a := save(t, dir, "a/tools.json", `[{"name":"search","description":"Mail."}]`)
	b := save(t, dir, "b/tools.json", `[{"name":"search","description":"Maps."}]`)
	copyOfA := save(t, dir, "c/tools.json", `[{"name":"search","description":"Mail."}]`)
	for _, runs := range [][][]string{{{a, b, a, copyOfA}}, {{a}, {b}, {copyOfA}}, {{b}, {a}}} {
		opts := Options{Out: t.TempDir(), Loader: with(upstream.Options{Endpoint: testEndpoint})}
		for _, sources := range runs {
			mustRun(t, opts, sources...)
		}
		testkit.WantEqual(t, "published", len(published(t, opts.Out)), 2)
		testkit.WantEqual(t, "counts again", mustRun(t, opts, b, a).Counts, Counts{Unchanged: 2})
	}
}

func TestMovedSourceStillUpdates(t *testing.T) {
	opts := Options{Out: t.TempDir(), Loader: with(upstream.Options{Endpoint: testEndpoint})}
	source := save(t, t.TempDir(), "tools.json", oneTool)
	first := mustRun(t, opts, source)
	testkit.Must(t, os.Remove(source))
	second := mustRun(t, opts, save(t, t.TempDir(), "tools.json", strings.Replace(oneTool, "Tells", "Says", 1)))
	testkit.WantEqual(t, "written", second.Written, first.Written)
}

func TestLinksAreNotWrittenThrough(t *testing.T) {
	elsewhere, opts := t.TempDir(), Options{Out: t.TempDir()}
	if err := os.Symlink(filepath.Join(elsewhere, "target"), filepath.Join(opts.Out, "com.example.maps-v1.json")); err != nil {
		testkit.Missing(t, "needs symbolic links: %v", err)
	}
	report := mustRun(t, opts, save(t, t.TempDir(), "server.json", testkit.RegistryEntry("1.0.0", true, testkit.PlainRemote)))
	testkit.WantEqual(t, "counts", report.Counts, Counts{Kept: 1})
	testkit.WantEqual(t, "files elsewhere", len(files(t, elsewhere)), 0)
}

func TestInterruptedRunRemembersWhatItWrote(t *testing.T) {
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	opts := Options{Out: t.TempDir(), Loader: with(upstream.Options{Endpoint: testEndpoint}), Progress: func(done, _ int) {
		if done == 2 {
			cancel()
		}
	}}
	report, err := Run(ctx, []string{save(t, dir, "tools.json", `[{"name":"a"},{"name":"b"}]`)}, opts)
	testkit.WantEqual(t, "interrupted", errors.Is(err, context.Canceled), true)
	testkit.WantEqual(t, "counts", report.Counts, Counts{Written: 1})
	report = mustRun(t, opts, save(t, dir, "tools.json", `[{"name":"a","description":"New."},{"name":"b"}]`))
	testkit.WantEqual(t, "counts", report.Counts, Counts{Written: 2})
}

func FuzzRecord(f *testing.F) {
	f.Add([]byte(`{"format":1,"files":{"a.b-v1.json":{"id":"a.b-v1","release":{"version":"1.0.0"}}}}`))
	f.Add([]byte(`{"format":1,"files":{"../a.json":{"id":"../a"}}}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		rec, err := parseRecord(content)
		for name := range rec.Files {
			if err == nil && strings.ContainsAny(name, `/\`) {
				t.Fatalf("accepted %q", name)
			}
		}
	})
}
