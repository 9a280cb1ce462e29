package node_test

import (
	"crypto/sha256"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

func TestEarlierVersionsFollowThePresentAccess(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		stranger := mock.Add(node.Config{})
		friend := mock.Add(node.Config{Light: true}, stranger)
		cfg, src := publishing(node.Config{DataDir: t.TempDir(), ShareWith: []string{friend.ID()}})
		publisher := mock.Add(cfg, stranger, friend)
		publish := func(access skill.Access, text string) {
			src.Set(testnet.AgentSkill("notes", access, files{"SKILL.md": text}))
			time.Sleep(5 * time.Second)
		}
		read := func(m *testnet.Machine, text string) error {
			s, err := m.Get(node.Ref{ID: "notes", Private: true})
			must(t, err)
			data, err := m.FileWithHash(t.Context(), s, sha256.Sum256([]byte(text)))
			if err == nil {
				testkit.WantEqual(t, "the file", string(data), text)
			}
			return err
		}

		publish(skill.Public, "one")
		publish(skill.Public, "two")
		for _, m := range []*testnet.Machine{publisher, friend, stranger} {
			must(t, read(m, "one"))
			must(t, read(m, "two"))
			wantError(t, read(m, "never"), node.ErrNoFile)
		}

		publish(skill.Restricted, marker)
		publish(skill.Restricted, "four")
		must(t, read(friend, marker))
		wantError(t, read(friend, "one"), node.ErrNoFile)
		wantError(t, read(stranger, marker), node.ErrNoFile)
		logged := eventsOf(publisher.Node, node.LogQuery{ID: "notes"})
		testkit.WantEqual(t, "the last events", logged[len(logged)-2:], []string{"changed notes", "read notes"})

		publish(skill.Public, "five")
		publish(skill.Public, "six")
		wantError(t, read(stranger, marker), node.ErrNoFile)
		must(t, read(stranger, "five"))
		publisher.Stop()
		wantError(t, read(stranger, "five"), node.ErrUnreachable)
		must(t, read(stranger, "six"))
		if isOnDisk(t, publisher, marker) {
			t.Error("a version that was restricted is still on disk")
		}
	})
}
