package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/internal/view/ssp"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// listing is what the network should show of some skills folders.
type listing struct {
	ids         map[skill.Type][]string
	descriptors map[string][]byte // by id
	links       map[string]string // descriptor URLs, by id
}

func listingOf(t *testing.T, dirs ...string) listing {
	t.Helper()
	l := listing{map[skill.Type][]string{}, map[string][]byte{}, map[string]string{}}
	for _, dir := range dirs {
		paths, err := filepath.Glob(filepath.Join(dir, "*.json"))
		must(t, err)
		for _, path := range paths {
			content := readFile(t, path)
			file := decode[struct {
				skill.Entry
				Skills []skill.Entry `json:"skills"`
			}](t, content)
			for _, link := range file.Skills {
				l.ids[link.CapabilityType], l.links[link.ID] = append(l.ids[link.CapabilityType], link.ID), link.DescriptorURL
			}
			if file.ID != "" && file.Access != skill.Private {
				l.ids[file.CapabilityType], l.descriptors[file.ID] = append(l.ids[file.CapabilityType], file.ID), content
			}
		}
	}
	return l
}

func (l listing) all() (ids []string) {
	for _, ofType := range l.ids {
		ids = append(ids, ofType...)
	}
	return ids
}

// check asks n as a client that knows only HTTP would, and follows every URL that leads back to n.
func (l listing) check(t *testing.T, n *testproc.Node) {
	t.Helper()
	for _, capability := range skill.Types() {
		answer := download(t, n.HTTP(), n.Bridge+"/skills?type="+string(capability), "")
		wantFound(t, answer, l.ids[capability]...)
		for _, s := range decode[ssp.Page](t, answer).Skills {
			switch link, isLink := l.links[s.ID]; {
			case isLink && s.DescriptorURL == link:
			case !isLink && strings.HasPrefix(s.DescriptorURL, n.Bridge+"/"):
				wantSameJSON(t, download(t, n.HTTP(), s.DescriptorURL, ""), l.descriptors[s.ID])
			default:
				t.Fatalf("%s has the descriptor_url %s", s.ID, s.DescriptorURL)
			}
		}
	}
}

// checkChain joins three nodes in a row, and asks the last about the folders of the first two.
func checkChain(t *testing.T, first, second string) {
	want := listingOf(t, first, second)
	a := skillnode.Serve(t, "--skills", first)
	b := skillnode.Serve(t, "--skills", second, "--peer", a.Addr())
	c := skillnode.Serve(t, "--peer", b.Addr())
	testproc.AwaitAll(t, nodes{c, b, a}, want.all()...)
	want.check(t, c)

	late := skillnode.Serve(t, "--peer", c.Addr())
	testkit.Eventually(t, late.Ready)
	must(t, late.Lists(node.Query{}, want.all()...))
	wantFound(t, skillnode.Run(t, "find", "--json", "--type", "api", "--peer", c.Addr()), want.ids[skill.API]...)
}

func TestChain(t *testing.T) {
	t.Parallel()
	second := t.TempDir()
	for i, capability := range slices.Repeat(skill.Types(), 50) {
		d := testnet.Descriptor(fmt.Sprintf("team %d/übersetzen?100%%#%d", i%7, i), capability, skill.Public)
		writeFile(t, second, fmt.Sprintf("%d.json", i), d.JSON())
	}
	checkChain(t, filepath.Join(testkit.Root(), "examples", "skills"), second)
}

func TestChainWithRealSkills(t *testing.T) {
	t.Parallel()
	first, second := t.TempDir(), t.TempDir()
	for _, name := range []string{"index-example.json", "descriptor-example.json"} {
		writeFile(t, first, name, readFile(t, testkit.Shared(t, "ssp/"+name)))
	}
	types := skill.Types()
	for i, line := range slices.Collect(bytes.Lines(readFile(t, testkit.Shared(t, "catalog.jsonl")))) {
		d := testnet.Descriptor(fmt.Sprintf("com.example.catalog-%d-v1", i), types[i%len(types)], skill.Public)
		text := decode[skill.Entry](t, line)
		d.Name, d.Description = text.Name, text.Description
		must(t, os.WriteFile(filepath.Join(second, d.ID+".json"), d.JSON(), 0o600))
	}
	checkChain(t, first, second)
}

func TestSkillPublishedAloneReachesTheFirstPeer(t *testing.T) {
	t.Parallel()
	a := skillnode.Serve(t)
	a.Run("publish", save(t, t.TempDir(), publicAPI("early")))
	b := skillnode.Serve(t, "--peer", a.Addr())
	testproc.AwaitAll(t, nodes{a, b}, "early")
	wantSameJSON(t, []byte(b.Run("get", "early")), publicAPI("early").JSON())
}

func TestImportedSkillsAreFoundFromAnotherNode(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	endpoint := []string{"--endpoint", "https://mcp.example.com/mcp"}
	for folder, flags := range map[string][]string{"mcp-tools": endpoint, "a2a": endpoint, "mcp-servers": nil} {
		files, err := filepath.Glob(filepath.Join(testkit.Shared(t, folder), "*.json"))
		must(t, err)
		skillnode.Run(t, slices.Concat([]string{"import", "--out", out}, flags, files)...)
	}
	want := listingOf(t, out)
	for capability, count := range map[skill.Type]int{skill.Plugin: 373, skill.Task: 71, skill.API: 931} {
		if got := len(want.ids[capability]); got != count {
			t.Errorf("imported %d skills of type %s, want %d", got, capability, count)
		}
	}
	wantMention(t, skillnode.Run(t, "validate", out), "1375 valid skills")

	a := skillnode.Serve(t, "--skills", out)
	b := skillnode.Serve(t, "--peer", a.Addr())
	testproc.AwaitAll(t, nodes{b}, want.all()...)
	wantFound(t, b.Run("find", "--json"), want.all()...)
	want.check(t, b)
}
