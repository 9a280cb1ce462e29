package dht_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/skill"
)

// openShare returns a function that shares data under the record of a skill with that access and those bytes.
func (s *scene) openShare() (share func(id string, access skill.Access, signed, data []byte)) {
	stream := s.peer.open(s.target.Host, map[int]any{1: 6})
	must(s, stream.receive(new(bool)))
	must(s, stream.send(map[int]any{3: time.Hour.Milliseconds()}))
	return func(id string, access skill.Access, signed, data []byte) {
		r := testnet.Record(id)
		r.Access, r.Descriptor, r.DescriptorSize = access, tree.Sum(signed), len(signed)
		must(s, stream.send(map[int]any{4: r.Encode(), 5: data}))
	}
}

func TestASharedDescriptorThatIsInvalidHereIsPassedOver(t *testing.T) {
	misbehave(t, node.CacheLimits{}, func(s *scene) []string {
		share := s.openShare()
		want := func(ids ...string) {
			testkit.Eventually(s, func() error { return testnet.Lists(s.target.Node, node.Query{Private: true}, ids...) })
		}
		valid, next := testnet.Descriptor("replaced", skill.API, skill.Private).JSON(), testnet.Descriptor("next", skill.API, skill.Private).JSON()
		invalid := bytes.Replace(valid, []byte(`"application/json"`), []byte("7"), 1)

		share("replaced", skill.Private, valid, valid)
		want("honest", "replaced")
		share("replaced", skill.Private, invalid, invalid)
		share("next", skill.Private, next, next)
		want("honest", "next")
		if problems := s.target.Problems(); len(problems) > 0 {
			s.Errorf("problems: %v", problems)
		}
		return nil
	})
}

func TestSharingAWrongHashOrAPublicRecordIsAnOffence(t *testing.T) {
	for access, tail := range map[skill.Access]string{skill.Private: " ", skill.Public: ""} {
		misbehave(t, node.CacheLimits{}, func(s *scene) []string {
			data := testnet.Descriptor("shared", skill.API, access).JSON()
			s.openShare()("shared", access, data, []byte(string(data)+tail))
			s.wantProblem(problem.BadPeer)
			return nil
		})
	}
}
