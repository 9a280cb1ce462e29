package importer

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/skillnode/skillnode/internal/source/folder"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/skill"
)

func realFiles(t *testing.T, folder string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(testkit.Shared(t, folder), "*.json"))
	testkit.Must(t, err)
	return paths
}

func TestRealFiles(t *testing.T) {
	testkit.Slow(t)
	reverseDomainID := regexp.MustCompile(`^[a-z0-9-]+(\.[a-z0-9-]+)+-v\d+$`)
	for _, c := range []struct {
		folder          string
		kind            skill.Type
		skills, skipped int
	}{
		{"mcp-tools", skill.Plugin, 373, 0},
		{"a2a", skill.Task, 71, 0},
		{"mcp-servers", skill.API, 931, 33},
	} {
		t.Run(c.folder, func(t *testing.T) {
			sources := realFiles(t, c.folder)
			opts := Options{Out: t.TempDir(), Loader: with(upstream.Options{Endpoint: testEndpoint})}
			if c.kind != skill.Plugin {
				opts.Endpoint = ""
			}
			report := mustRun(t, opts, sources...)
			testkit.WantEqual(t, "counts", report.Counts, Counts{Written: c.skills, Skipped: c.skipped})
			for _, skipped := range report.Skipped {
				testkit.WantMention(t, skipped.Reason, "neither a remote")
			}

			var text strings.Builder
			for _, source := range sources {
				content, err := os.ReadFile(source)
				testkit.Must(t, err)
				text.Write(content)
			}
			all, lowered := published(t, opts.Out), strings.ToLower(text.String()+testEndpoint+`"`)
			testkit.WantEqual(t, "published", len(all), c.skills)
			for _, d := range all {
				testkit.WantEqual(t, "type", d.CapabilityType, c.kind)
				testkit.WantEqual(t, d.ID+" is restricted", d.Access == skill.Restricted, d.Auth.Type != "none")
				testkit.WantEqual(t, d.ID+" is a reverse domain", reverseDomainID.MatchString(d.ID), true)
				testkit.WantEqual(t, d.Endpoint.URL+" is in the source", strings.Contains(lowered, strings.ToLower(d.Endpoint.URL)+`"`), !strings.HasPrefix(d.Endpoint.URL, "pkg:"))
				_, err := d.InSignedEdition()
				testkit.Must(t, err)
				for _, input := range d.Inputs {
					if strings.Contains(string(input.Schema), `"$ref"`) {
						schema, err := jsonschema.UnmarshalJSON(bytes.NewReader(input.Schema))
						testkit.Must(t, err)
						compiler := jsonschema.NewCompiler()
						testkit.Must(t, compiler.AddResource("urn:test", schema))
						_, err = compiler.Compile("urn:test")
						testkit.Must(t, err)
					}
				}
			}

			contents, err := folder.Read(opts.Out)
			testkit.Must(t, err)
			for _, s := range contents.Skills {
				testkit.WantEqual(t, s.ID+" has a native description", s.Native != nil, true)
			}

			before := files(t, opts.Out)
			testkit.WantEqual(t, "counts again", mustRun(t, opts, sources...).Counts, Counts{Unchanged: c.skills, Skipped: c.skipped})
			testkit.WantEqual(t, "files again", files(t, opts.Out), before)

			opts.Out = t.TempDir()
			for _, source := range slices.Backward(sources) {
				mustRun(t, opts, source)
			}
			testkit.WantEqual(t, "published from separate runs", len(published(t, opts.Out)), c.skills)
			before = files(t, opts.Out)
			testkit.WantEqual(t, "counts after separate runs", mustRun(t, opts, sources...).Counts, Counts{Unchanged: c.skills, Skipped: c.skipped})
			testkit.WantEqual(t, "files after separate runs", files(t, opts.Out), before)
		})
	}
}

func TestRealFilesUnderOnePrefix(t *testing.T) {
	testkit.Slow(t)
	opts := Options{Out: t.TempDir(), Loader: with(upstream.Options{Endpoint: testEndpoint, Prefix: "com.example"})}
	for _, folder := range []string{"mcp-tools", "a2a", "mcp-servers"} {
		mustRun(t, opts, realFiles(t, folder)...)
	}
	all := published(t, opts.Out)
	testkit.WantEqual(t, "published", len(all), 373+71+964)
	for _, d := range all {
		testkit.WantEqual(t, d.ID+" has the prefix", strings.HasPrefix(d.ID, "com.example."), true)
	}
}
