package node_test

import (
	"errors"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/test/testsets"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

func TestAPeerFindsASkillByWhatItTakesAndWhoOffersIt(t *testing.T) {
	withInputs := func(id string, access skill.Access, inputs ...skill.Parameter) *skill.Descriptor {
		d := testnet.Descriptor(id, skill.API, access)
		d.Inputs = inputs
		return d
	}
	owner := testnet.Start(t, node.Config{Edition: skill.SignedEdition, PublicURL: "https://skills.example.com"})
	testnet.PublishNative(t, owner, withInputs("chat", skill.Public), []byte(`{"protocol":"a2a","skill":"chat","card":
		{"name":"Harbour Pilot","description":"Knows berths.","skills":[{"id":"chat","examples":["Where can a schooner moor?",7]}]}}`))
	testnet.PublishNative(t, owner, withInputs("tool", skill.Public, skill.Parameter{
		Name: "draughtMetres", Type: "object", Description: "Depth of the keel",
		Schema: []byte(`{"properties":{"cargo":{"items":{"description":"A pallet"}}}}`),
	}), []byte(`{"protocol":"mcp","server":{"name":"com.example/lighthouse","description":"Beacons"}}`))
	testnet.Publish(t, owner,
		withInputs("restricted", skill.Restricted, skill.Parameter{Name: "smuggler", Type: "string"}),
		withInputs("private", skill.Private, skill.Parameter{Name: "stowaway", Type: "string"}))

	peer := testnet.Start(t, node.Config{}, owner)
	testnet.AwaitAll(t, []*node.Node{peer}, "chat", "tool", "restricted")
	for _, n := range []*node.Node{owner, peer} {
		for text, want := range map[string][]string{
			"Harbour Pilot": {"chat"}, "berth": {"chat"}, "schooner": {"chat"},
			"draught": {"tool"}, "keel": {"tool"}, "cargo": {"tool"}, "pallets": {"tool"}, "lighthouse": {"tool"}, "beacon": {"tool"},
			"smuggler": nil, "stowaway": nil,
		} {
			if err := testnet.Lists(n, node.Query{Text: text}, want...); err != nil {
				t.Errorf("%q: %v", text, err)
			}
		}
	}
	if err := testnet.Lists(owner, node.Query{Text: "stowaway", Private: true}, "private"); err != nil {
		t.Error(err)
	}
}

// The floors are a little below what each sample scores. The benchmark has the whole sets.
func TestRequestsFindTheirTools(t *testing.T) {
	testkit.Slow(t)
	for name, floor := range map[string]float64{"metatool": 0.53, "seal-tools": 0.88, "livemcpbench": 0.36} {
		t.Run(name, func(t *testing.T) {
			set := testsets.Load(t, name)
			var skills []*source.Skill
			for _, tool := range set.Tools {
				skills = append(skills, tool.Skill(t))
			}
			from := &testnet.Source{}
			from.Set(skills...)
			n := testnet.Start(t, node.Config{Sources: []source.Source{from}})

			score := testsets.NDCG(set.Tuning[:min(len(set.Tuning), 200)], func(text string) (ids []string) {
				var found node.Result
				testkit.Eventually(t, func() (err error) {
					found, err = n.Find(node.Query{Text: text, Limit: 5})
					if err == nil && !found.Complete {
						return errors.New("the index is not whole")
					}
					return err
				})
				for s := range found.All() {
					ids = append(ids, s.ID)
				}
				return ids
			})
			t.Logf("nDCG@5 is %.3f", score)
			if score < floor {
				t.Errorf("want at least %v", floor)
			}
		})
	}
}
