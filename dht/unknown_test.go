package dht_test

import (
	"testing"

	"github.com/fxamacker/cbor/v2"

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
