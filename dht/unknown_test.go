package dht_test

import (
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/internal/tree/codec"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

func TestATreeWithRecordsOfALaterReleaseIsListedAndRelayed(t *testing.T) {
	misbehave(t, node.CacheLimits{}, func(s *scene) []string {
		laterType, laterEdition := testnet.Record("later type"), testnet.Record("later edition")
		laterType.CapabilityType, laterEdition.Edition = "sensor", "2.0"
		hashes, pages := map[skill.Type][]tree.Hash{}, map[tree.Hash]*tree.Page{}
		for capability, records := range map[skill.Type][]cbor.RawMessage{
			skill.API: {laterEdition.Encode(), testnet.Record("known").Encode(), codec.Marshal(map[int]any{3: "api", 6: 2, 7: "3.0"})},
			"sensor":  {laterType.Encode()},
		} {
			page := codec.Marshal(records)
			hashes[capability], pages[tree.Sum(page)] = []tree.Hash{tree.Sum(page)}, &tree.Page{Bytes: page}
		}
		s.announce(s.peer.hold(&tree.Tree{Head: testnet.NewAuthor(s).Head(hashes), Pages: pages}))

		// The honest node has never met the test peer, so it has every page from the target.
		testnet.AwaitAll(s, s.mock.Running(), "known", "honest")
		if problems := s.target.Problems(); len(problems) > 0 {
			s.Errorf("problems: %v", problems)
		}
		return []string{"known"}
	})
}

func TestASharedRecordOfALaterReleaseIsPassedOver(t *testing.T) {
	misbehave(t, node.CacheLimits{}, func(s *scene) []string {
		stream := s.peer.open(s.target.Host, map[int]any{1: 6})
		must(s, stream.receive(new(bool)))
		must(s, stream.send(map[int]any{3: time.Hour.Milliseconds()}))
		share := func(id string, capability skill.Type) {
			r := testnet.Record(id)
			r.CapabilityType, r.Access, r.DescriptorSize = capability, skill.Private, 0
			must(s, stream.send(map[int]any{4: r.Encode()}))
		}
		want := func(ids ...string) {
			testkit.Eventually(s, func() error { return testnet.Lists(s.target.Node, node.Query{Private: true}, ids...) })
		}

		share("replaced", skill.API)
		want("honest", "replaced")
		share("replaced", "sensor")
		share("next", skill.API)
		want("honest", "next")
		if problems := s.target.Problems(); len(problems) > 0 {
			s.Errorf("problems: %v", problems)
		}
		return nil
	})
}
