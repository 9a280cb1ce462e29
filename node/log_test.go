package node_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

func described(t *testing.T, id, description string) *source.Skill {
	d := testnet.Descriptor(id, skill.API, skill.Public)
	d.Description = description
	parsed, err := source.Parse(d.JSON())
	must(t, err)
	return parsed[0]
}

func TestTheLogHasWhatChangedWhileTheNodeWasStopped(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		var src testnet.Source
		src.Set(described(t, "edited", "Adds."), described(t, "kept", "Stays."), described(t, "dropped", "Goes."))
		m := mock.Add(node.Config{DataDir: t.TempDir(), Sources: []source.Source{&src}})
		m.Stop()
		time.Sleep(time.Hour)
		src.Set(described(t, "edited", "Adds, and mails the result."), described(t, "kept", "Stays."))
		m.Start()

		since := node.LogQuery{Since: time.Now()}
		testkit.WantEqual(t, "the events", eventsOf(m.Node, since), []string{"changed edited", "withdrawn dropped"})
		e := slices.Collect(m.Log(since))[0]
		testkit.WantEqual(t, "the change", []string{e.Source, e.OldDescription, e.NewDescription},
			[]string{src.Name(), "Adds.", "Adds, and mails the result."})
	})
}

func TestAMemberWhoseClockIsAheadLogsChangesOfTheRoster(t *testing.T) {
	inTeam(t, node.Config{}, func(c *crew) {
		desk := c.add("desk", node.Config{Now: func() time.Time { return time.Now().Add(2 * time.Minute) }})
		c.invite(node.Invitation{Name: "laptop"})
		must(c.T, c.founder.RemoveMember("laptop"))
		time.Sleep(time.Second)
		testkit.WantEqual(c, "the log", eventsOf(desk.Node, node.LogQuery{Member: "laptop"}), []string{"invited laptop", "removed laptop"})
	})
}

func TestARemovalThatOvertakesItsInvitationIsLoggedByName(t *testing.T) {
	inTeam(t, node.Config{}, func(c *crew) {
		desk := c.add("desk", node.Config{})
		time.Sleep(time.Minute)
		desk.Stop()
		for i := range 200 { // more than are sent at once
			c.invite(node.Invitation{Name: fmt.Sprint("m", i)})
		}
		must(c.T, c.founder.RemoveMember("m5"))
		desk.Start()
		time.Sleep(5 * time.Second)
		testkit.WantEqual(c, "the log", eventsOf(desk.Node, node.LogQuery{Member: "m5"}), []string{"invited m5", "removed m5"})
		if slices.Contains(eventsOf(desk.Node, node.LogQuery{}), "removed") {
			c.Error("a removal names nobody")
		}
	})
}

func TestATokenEndsByItself(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		m := mock.Add(node.Config{DataDir: t.TempDir()})
		secret, err := m.IssueToken(node.TokenTerms{Name: "agent", Call: true, Expires: time.Hour})
		must(t, err)
		m.Stop()
		m.Start()
		time.Sleep(time.Hour - time.Millisecond)
		if grant, ok := m.Authenticate(secret); !ok || !grant.MayCall() {
			t.Errorf("it grants %+v", grant)
		}
		time.Sleep(time.Millisecond)
		if _, ok := m.Authenticate(secret); ok {
			t.Error("it outlasted its time")
		}
		time.Sleep(2 * time.Second)
		testkit.WantEqual(t, "the log", eventsOf(m.Node, node.LogQuery{}), []string{"token_added agent", "token_expired agent"})
		testkit.WantEqual(t, "the tokens", len(m.Tokens()), 0)
	})
}
