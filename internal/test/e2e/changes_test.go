package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// chainFrom adds nodes to first, each joined to the one before, until there are size of them.
func chainFrom(t *testing.T, first *testproc.Node, size int) nodes {
	t.Helper()
	chain := nodes{first}
	for len(chain) < size {
		chain = append(chain, skillnode.Serve(t, "--peer", chain[len(chain)-1].Addr()))
	}
	return chain
}

// shows returns a condition that holds when every node lists d as it now is, under its type alone.
func shows(t *testing.T, network nodes, d *skill.Descriptor) func() error {
	return testproc.Each(network, func(n *testproc.Node) error {
		for _, capability := range skill.Types() {
			found, err := n.Client("").Find(t.Context(), node.Query{ID: d.ID, Type: capability})
			if err != nil {
				return err
			}
			listed := found.Len() == 1 && found.At(0).Description == d.Description
			if capability == d.CapabilityType && !listed || capability != d.CapabilityType && found.Total > 0 {
				return fmt.Errorf("%s lists under %s: %v", n.PeerID, capability, slices.Collect(found.All()))
			}
		}
		return nil
	})
}

func TestFileChangesShowOnEveryPeer(t *testing.T) {
	dir := folderOf(t, "steady")
	network := chainFrom(t, skillnode.Serve(t, "--skills", dir), 4)
	testproc.AwaitAll(t, network, "steady")

	d := publicAPI("changing")
	path := save(t, dir, d)
	testkit.Within(t, spreadTime, shows(t, network, d))

	for _, edit := range []func(){
		func() { d.Description = "Edited in place." },
		func() { d.CapabilityType = skill.Task },
	} {
		edit()
		must(t, os.WriteFile(path, d.JSON(), 0o600))
		testkit.Within(t, spreadTime, shows(t, network, d))
		wantSameJSON(t, []byte(network[3].Run("get", d.ID)), d.JSON())
	}

	d.Access = skill.Private
	save(t, dir, d)
	testkit.Within(t, spreadTime, testproc.AllList(network, "steady"))
	for _, n := range network[1:] {
		if got, err := n.Owner().Descriptor(t.Context(), skillOf(network[0], d.ID)); err == nil {
			t.Errorf("a peer still serves a skill that turned private: %s", got)
		}
	}

	must(t, os.Remove(filepath.Join(dir, "steady.json")))
	testkit.Within(t, spreadTime, testproc.AllList(network))
}

// The kubelet writes each version to a hidden folder, and then repoints the link ..data, through which the files are linked.
func TestConfigMapSwap(t *testing.T) {
	dir := t.TempDir()
	swap := func(version string, descriptors ...*skill.Descriptor) {
		for _, d := range descriptors {
			save(t, filepath.Join(dir, version), d)
		}
		if err := os.Symlink(version, filepath.Join(dir, "..data_tmp")); err != nil {
			testkit.Missing(t, "needs symbolic links: %v", err)
		}
		must(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
	}
	link := func(name string) { must(t, os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name))) }

	edited := publicAPI("edited")
	swap("..v1", edited, publicAPI("removed"))
	link("edited.json")
	link("removed.json")
	network := chainFrom(t, skillnode.Serve(t, "--skills", dir), 2)
	testproc.AwaitAll(t, network, "edited", "removed")

	edited.Description = "The second version."
	swap("..v2", edited, publicAPI("added"))
	link("added.json")
	must(t, os.Remove(filepath.Join(dir, "removed.json")))
	must(t, os.RemoveAll(filepath.Join(dir, "..v1")))
	testkit.Within(t, spreadTime, func() error {
		if err := shows(t, network, edited)(); err != nil {
			return err
		}
		return testproc.AllList(network, "edited", "added")()
	})

	edited.Description = "The third version, where no visible name changes."
	swap("..v3", edited, publicAPI("added"))
	must(t, os.RemoveAll(filepath.Join(dir, "..v2")))
	testkit.Within(t, spreadTime, shows(t, network, edited))
}
