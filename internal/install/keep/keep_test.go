package keep

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/skillnode/skillnode/internal/install"
	"github.com/skillnode/skillnode/internal/install/guard"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

const id = "skills.notes-v1"

func notes(text string) *source.Skill {
	return testnet.AgentSkill(id, skill.Public, map[string]string{"SKILL.md": text})
}

// keeperOn returns what one command would have, and the entries of the folder.
func keeperOn(t *testing.T, n *node.Node, to string) (Keeper, []install.Entry) {
	dir := install.Open(to)
	entries, err := dir.List()
	testkit.Must(t, err)
	return Keeper{Dir: dir, Network: NewNetwork(view.NewNodeReader(n, node.Grant{}, "", nil))}, entries
}

func TestASkillStaysWithItsMemberWhicheverReplicaAnswers(t *testing.T) {
	founder := testnet.Start(t, node.Config{Name: "lead", DataDir: t.TempDir()})
	join := func(ticket string, skills ...*source.Skill) (*node.Node, *testnet.Source) {
		files := &testnet.Source{}
		files.Set(skills...)
		return testnet.Start(t, node.Config{Join: ticket, DataDir: t.TempDir(), Sources: []source.Source{files}}), files
	}
	await := func(publishers ...*node.Node) {
		testkit.Eventually(t, func() error {
			for _, p := range publishers {
				if _, err := founder.Get(node.Ref{ID: id, Publisher: p.PeerID()}); err != nil {
					return err
				}
			}
			return testnet.Lists(founder, node.Query{}, slices.Repeat([]string{id}, len(publishers))...)
		})
	}
	to := t.TempDir()
	recordPath := guard.RecordPath(filepath.Join(to, "notes"))
	read := func(path string) string {
		data, err := os.ReadFile(path)
		testkit.Must(t, err)
		return string(data)
	}
	command := func(want string, do func(Keeper, []install.Entry) []Report) {
		t.Helper()
		k, entries := keeperOn(t, founder, to)
		defer k.Dir.Close()
		testkit.Must(t, do(k, entries)[0].Err)
		testkit.WantEqual(t, "the skill", read(filepath.Join(to, "notes", "SKILL.md")), want)
	}
	update := func(k Keeper, entries []install.Entry) []Report { return k.Update(t.Context(), entries, false) }
	sync := func(k Keeper, entries []install.Entry) []Report { return k.Sync(t.Context(), entries) }
	installByID := func(k Keeper, _ []install.Entry) []Report {
		selected, err := k.Select(t.Context(), []string{id}, "")
		testkit.Must(t, err)
		reports, err := k.Install(t.Context(), selected)
		testkit.Must(t, err)
		return reports
	}

	docs := testnet.Invite(t, founder, node.Invitation{Name: "docs", Reusable: true})
	first, firstFiles := join(docs, notes("one"))
	await(first)
	command("one", installByID)
	record := read(recordPath)
	testkit.WantMention(t, record, `"member": "docs"`)

	rival, _ := join(testnet.Invite(t, founder, node.Invitation{Name: "ops"}), notes("another's"))
	second, _ := join(docs, notes("one"))
	firstFiles.Set()
	await(rival, second)
	command("one", update)
	command("one", installByID)
	testkit.WantEqual(t, "the record", read(recordPath), record)

	ahead, _ := join(docs, notes("two"))
	await(rival, second, ahead)
	for range 8 { // replicas are asked in a random order
		testkit.Must(t, os.RemoveAll(filepath.Join(to, "notes")))
		command("one", sync)
	}

	testkit.Must(t, founder.RemoveMember("docs"))
	await(rival)
	testkit.Eventually(t, func() error {
		k, entries := keeperOn(t, founder, to)
		if status := k.Survey(t.Context(), entries)[0]; status.State != Withdrawn {
			return fmt.Errorf("it is %+v", status)
		}
		return nil
	})
	outsider, entries := keeperOn(t, testnet.Start(t, node.Config{}), to)
	testkit.WantMention(t, update(outsider, entries)[0].Err, `from "docs" in a team`)
}

func TestWhenAVersionGoesDown(t *testing.T) {
	for _, test := range []struct {
		fromID, from, toID, to string
		want                   bool
	}{
		{"a-v1", "1.9.0", "a-v1", "1.10.0", false},
		{"a-v1", "1.10.0", "a-v1", "1.9.0", true},
		{"a-v1", "1.0.0", "a-v1", "1.0.0-rc.1", true},
		{"a-v1", "", "a-v1", "1.0.0", false},
		{"a-v10", "", "a-v9", "9.0.0", true},
	} {
		got := reviewOf(&install.Record{ID: test.fromID, Version: test.from}, &install.Record{ID: test.toID, Version: test.to})
		testkit.WantEqual(t, fmt.Sprint(test), got.Downgrade, test.want)
	}
}
