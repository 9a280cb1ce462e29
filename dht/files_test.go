package dht_test

import (
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

func TestAFileIsSentOnlyThroughAPublicSkillThatListsIt(t *testing.T) {
	inFleet(t, 5, func(f *fleet) { // so that some are no keepers, and must pass the request on
		var src testnet.Source
		ids, friend := []string{"public", "restricted", "private"}, f.live[0]
		var skills []*source.Skill
		for _, id := range ids {
			skills = append(skills, testnet.AgentSkill(id, skill.Access(id), map[string]string{"SKILL.md": id}))
		}
		src.Set(skills...)
		publisher := f.add(node.Config{Sources: []source.Source{&src}, ShareWith: []string{friend.ID()}})
		time.Sleep(5 * time.Second)
		for _, id := range ids[1:] {
			s, err := friend.Get(node.Ref{ID: id, Private: true})
			must(f, err)
			_, err = friend.File(f.Context(), s, "SKILL.md")
			must(f, err)
		}

		stranger := newRelay(f, f.mock.Prepare(node.Config{}).Boot())
		for _, m := range append(f.live, publisher) {
			s := stranger.open(m.Host, map[int]any{1: 5, 7: []byte(publisher.Host.ID()), 8: 4})
			for _, id := range append(ids, "unknown") {
				for _, contents := range ids {
					must(f, s.send([][]any{{id, tree.Sum([]byte(contents))}}))
					got, err := s.in.ReadMsg()
					must(f, err)
					if want := id == "public" && contents == id; (len(got) > 0) != want {
						f.Errorf("%s answered %q for the %s file under the id %s", m.ID(), got, contents, id)
					}
				}
			}
		}
	})
}
