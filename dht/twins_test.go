package dht_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/skill"
)

func loopbackHost(t *testing.T, author *testnet.Author) host.Host {
	h, err := dht.NewHost(dht.HostConfig{Key: author.Key, Listen: []ma.Multiaddr{ma.StringCast(testnet.Loopback)}})
	must(t, err)
	t.Cleanup(func() { _ = h.Close() })
	return h
}

func TestARollingUpdateWithOneIdentity(t *testing.T) {
	testkit.Slow(t)
	for name, c := range map[string]struct {
		newID           string
		newerStopsFirst bool
		events          []string
	}{
		"to other skills":    {"new", false, []string{"added new", "removed old"}},
		"to the same skills": {"old", false, nil},
		"rolled back":        {"new", true, nil},
	} {
		t.Run(name, func(t *testing.T) {
			identity := testnet.NewAuthor(t)
			third := testnet.Start(t, node.Config{})
			start := func(id string) (*node.Node, func()) {
				h, skills := loopbackHost(t, identity), t.TempDir()
				must(t, os.WriteFile(filepath.Join(skills, "skill.json"), testnet.Descriptor(id, skill.API, skill.Public).JSON(), 0o600))
				n := testnet.Start(t, node.Config{Host: h, SkillsDir: skills, WithdrawOnExit: true}, third)
				return n, func() {
					testnet.Close(t, n)
					must(t, h.Close())
				}
			}
			lists := func(id string) {
				t.Helper()
				testkit.Eventually(t, func() error { return testnet.Lists(third, node.Query{}, id) })
			}
			older, stopOlder := start("old")
			lists("old")
			events, err := third.Watch(t.Context(), node.Query{})
			must(t, err)

			newer, stopNewer := start(c.newID)
			testkit.Eventually(t, func() error { return testnet.HasProblem(older, problem.DuplicateIdentity) })
			lists(c.newID)
			if c.newerStopsFirst {
				stopNewer()
				lists("old")
				return
			}
			stopOlder()

			testnet.PublishIDs(t, newer, "last")
			var got []string
			for event := range events {
				if event.Skill.ID == "last" {
					break
				}
				got = append(got, fmt.Sprint(event.Kind, " ", event.Skill.ID))
			}
			if slices.Sort(got); !slices.Equal(got, c.events) {
				t.Errorf("events %q, want %q", got, c.events)
			}
		})
	}
}

func TestTwoProcessesOfOnePeerAreEachAskedForWhatTheyAnnounced(t *testing.T) {
	identity := testnet.NewAuthor(t)
	target := &member{host: loopbackHost(t, testnet.NewAuthor(t))}
	target.start(t, false, time.Now)
	twins := []*relay{newRelay(t, loopbackHost(t, identity)), newRelay(t, loopbackHost(t, identity))}
	announce := []func(...tree.Version){twins[0].link(target.host), twins[1].link(target.host)}
	for round := range 6 {
		v := twins[round%2].hold(testnet.NewAuthor(t).Tree("relayed"))
		announce[round%2](v)
		testkit.Eventually(t, func() error {
			if target.replica.Tree(v.Publisher) == nil {
				return fmt.Errorf("round %d: not pulled", round)
			}
			return nil
		})
	}
}

func TestTheGoodbyeOfOneProcessDoesNotForgetItsSuccessor(t *testing.T) {
	identity := testnet.NewAuthor(t)
	third := &member{host: loopbackHost(t, testnet.NewAuthor(t))}
	third.start(t, false, time.Now)
	older, newer := &member{host: loopbackHost(t, identity)}, &member{host: loopbackHost(t, identity)}
	older.start(t, false, time.Now, *host.InfoFromHost(third.host))
	newer.start(t, false, time.Now, *host.InfoFromHost(third.host))
	<-older.network.Joined()
	<-newer.network.Joined()
	remembered := func() error {
		if len(third.network.Contacts()) != 1 {
			return errors.New("it is no contact")
		}
		return nil
	}
	testkit.Eventually(t, remembered)
	older.stop()
	must(t, remembered())
}

func TestALinkFromBeforeARestartIsClosed(t *testing.T) {
	identity := testnet.NewAuthor(t)
	target := &member{host: loopbackHost(t, testnet.NewAuthor(t))}
	target.start(t, false, time.Now)
	dead := newRelay(t, loopbackHost(t, identity))
	dead.intercept = func(op int, _ frames) bool { return op == 4 } // it answers no ping
	dead.link(target.host)
	newRelay(t, loopbackHost(t, identity)).link(target.host)
	testkit.Eventually(t, func() error {
		if dead.host.Network().Connectedness(target.host.ID()) == network.Connected || len(target.network.Neighbours()) != 1 {
			return fmt.Errorf("links with %v", target.network.Neighbours())
		}
		return nil
	})
}
