package node_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/skillnode/skillnode/internal/team"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
	"github.com/skillnode/skillnode/store"
)

// crew is a team on a mock network.
type crew struct {
	*testing.T
	mock    *testnet.Mock
	founder *testnet.Machine
}

func inTeam(t *testing.T, founder node.Config, test func(*crew)) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		founder.Name = "hq"
		founder.DataDir = t.TempDir()
		test(&crew{T: t, mock: mock, founder: mock.Add(founder)})
	})
}

func (c *crew) invite(in node.Invitation) string { return testnet.Invite(c, c.founder.Node, in) }

// host returns a machine with a ticket, which has not started.
func (c *crew) host(ticket string, cfg node.Config) *testnet.Machine {
	cfg.Join = ticket
	if !cfg.Client {
		cfg.DataDir = c.TempDir()
	}
	return c.mock.Prepare(cfg)
}

func (c *crew) add(name string, cfg node.Config, groups ...string) *testnet.Machine {
	c.Helper()
	m := c.host(c.invite(node.Invitation{Name: name, Groups: groups}), cfg)
	m.Start()
	return m
}

func (c *crew) wantRefused(m *testnet.Machine, want error) {
	c.Helper()
	if err := m.TryStart(); !errors.Is(err, want) {
		c.Fatalf("the start ended in %v, want %v", err, want)
	}
}

// finds returns an error unless a query, which a light node puts to others, finds those skills as "publisher/id".
func finds(n *node.Node, q node.Query, want ...string) error {
	found, err := n.FindContext(context.Background(), q)
	var got []string
	for s := range found.All() {
		got = append(got, s.Publisher.Name+"/"+s.ID)
	}
	if slices.Sort(got); err != nil || !slices.Equal(got, want) {
		return fmt.Errorf("%s finds %q (%w), want %q", n.Name(), got, err, want)
	}
	return nil
}

func (c *crew) await(limit time.Duration, m *testnet.Machine, q node.Query, want ...string) {
	c.Helper()
	testkit.Within(c, limit, func() error { return finds(m.Node, q, want...) })
}

func stateOf(t testing.TB, n *node.Node, name string) (states []node.MemberState) {
	members, err := n.Members()
	testkit.Must(t, err)
	for _, m := range members {
		if m.Name == name {
			states = append(states, m.State)
		}
	}
	return states
}

func eventsOf(n *node.Node, q node.LogQuery) (lines []string) {
	for e := range n.Log(q) {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(e.Event, " ", e.Member, " ", e.Token, " ", e.ID, " ", e.Outcome)), " "))
	}
	return lines
}

func TestMembersJoinWithATicketAndGoByProvedNames(t *testing.T) {
	inTeam(t, node.Config{}, func(c *crew) {
		testnet.PublishIDs(c, c.founder.Node, "a")
		full := c.add("desk", node.Config{Name: "hq"})
		light := c.add("laptop", node.Config{Light: true})
		testnet.PublishIDs(c, full.Node, "b")
		testnet.PublishIDs(c, light.Node, "c")
		for _, m := range []*testnet.Machine{c.founder, full, light} {
			c.await(time.Second, m, node.Query{}, "desk/b", "hq/a", "laptop/c")
			c.await(0, m, node.Query{Publisher: "desk"}, "desk/b")
			testkit.WantEqual(c, "the audience", m.Audience(), node.TeamMembers)
		}
		var names []string
		for _, s := range c.founder.Nodes(false) {
			names = append(names, s.Name)
		}
		testkit.WantEqual(c, "the peers", slices.Sorted(slices.Values(names)), []string{"desk", "hq", "laptop"})

		for _, ticket := range []string{full.Config.Join, ""} { // the same flag again, and then none
			full.Stop()
			full.Config.Join = ticket
			full.Start()
			testkit.Within(c, time.Second, func() error { return testnet.AllList([]*node.Node{full.Node}, "a", "b", "c") })
		}
	})
}

func TestFoundingDropsTheOtherPeersAndTheirSkills(t *testing.T) {
	inTeam(t, node.Config{}, func(c *crew) {
		other := c.mock.Add(node.Config{}, c.founder)
		testnet.PublishIDs(c, other.Node, "theirs")
		testnet.AwaitAll(c, c.mock.Running(), "theirs")

		c.invite(node.Invitation{Name: "desk"})
		testkit.Must(c, testnet.Lists(c.founder.Node, node.Query{}))
		testnet.PublishIDs(c, c.founder.Node, "ours")
		testkit.Within(c, time.Second, func() error { return testnet.AllList([]*node.Node{c.founder.Node}, "ours") })
		time.Sleep(time.Minute)
		testkit.Must(c, testnet.AllList([]*node.Node{c.founder.Node}, "ours"))
		testkit.Must(c, testnet.Lists(other.Node, node.Query{}, "theirs"))
		testkit.WantEqual(c, "the nodes that the founder knows", len(c.founder.Nodes(true)), 1)
		testkit.Must(c, testnet.HasProblem(other.Node, problem.NotMember))
	})
}

func TestARefusedConnectionDoesNotBringTheNext(t *testing.T) {
	const tooMany = 500
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that a peer is identified before it is refused
	inTeam(t, node.Config{}, func(c *crew) {
		other := c.mock.Add(node.Config{}, c.founder)
		testnet.PublishIDs(c, other.Node, "theirs")
		testnet.AwaitAll(c, c.mock.Running(), "theirs")
		var opened atomic.Int32
		other.Host.Network().Notify(&network.NotifyBundle{ConnectedF: func(network.Network, network.Conn) { opened.Add(1) }})
		c.invite(node.Invitation{Name: "desk"})
		time.Sleep(time.Minute) // which never ends if they dial without a pause
		if opened.Load() >= tooMany {
			c.Errorf("the two connected %d times in a minute", opened.Load())
		}
	})
}

func TestATicketThatDoesNotCountSaysWhy(t *testing.T) {
	testkit.Slow(t)
	inTeam(t, node.Config{}, func(c *crew) {
		used := c.add("desk", node.Config{})
		c.wantRefused(c.host(used.Config.Join, node.Config{}), node.ErrTicketUsed)
		c.wantRefused(c.host(used.Config.Join[:len(used.Config.Join)-9], node.Config{}), node.ErrTicketCutShort)

		late, brief := c.invite(node.Invitation{Name: "late"}), c.invite(node.Invitation{Name: "ci", Reusable: true, Expires: time.Hour})
		removed := c.invite(node.Invitation{Name: "gone", Reusable: true})
		must(c.T, c.founder.RemoveMember("gone"))
		c.wantRefused(c.host(removed, node.Config{Client: true}), node.ErrTicketRemoved)
		time.Sleep(node.DefaultTicketLife)
		c.wantRefused(c.host(late, node.Config{}), node.ErrTicketExpired)
		c.wantRefused(c.host(brief, node.Config{}), node.ErrTicketExpired)

		foreign := testnet.Invite(c, c.mock.Add(node.Config{}).Node, node.Invitation{Name: "desk"})
		used.Stop()
		own := used.Config.Join
		used.Config.Join = foreign
		c.wantRefused(used, node.ErrOtherTeam)
		used.Config.Join = own
		used.Start()
		testkit.WantEqual(c, "the refusals", slices.Compact(eventsOf(c.founder.Node, node.LogQuery{Member: "gone"})),
			[]string{"invited gone", "removed gone", "refused gone removed"})
	})
}

func TestTwoHostsThatRaceForATicketGiveOneMember(t *testing.T) {
	founder := testnet.Start(t, node.Config{Name: "hq"})
	testnet.Start(t, node.Config{Join: testnet.Invite(t, founder, node.Invitation{Name: "desk"})}) // a second way in
	for round := range 5 {
		name := fmt.Sprint("laptop", round)
		ticket := testnet.Invite(t, founder, node.Invitation{Name: name})
		var racing sync.WaitGroup
		errs := make([]error, 2)
		for i := range errs {
			racing.Go(func() {
				var n *node.Node
				if n, errs[i] = node.Start(node.Config{Join: ticket, Light: true}); errs[i] == nil {
					t.Cleanup(func() { testnet.Close(t, n) })
				}
			})
		}
		racing.Wait()
		if (errs[0] == nil) == (errs[1] == nil) || !errors.Is(errors.Join(errs...), node.ErrTicketUsed) {
			t.Fatalf("the two starts ended in %v", errs)
		}
		testkit.WantEqual(t, "the member", stateOf(t, founder, name), []node.MemberState{node.MemberActive})
	}
}

func TestOnlyAReusableTicketWorksWhileTheFounderIsDown(t *testing.T) {
	inTeam(t, node.Config{}, func(c *crew) {
		desk := c.add("desk", node.Config{})
		testnet.PublishIDs(c, desk.Node, "a")
		synctest.Wait()
		reusable, single := c.invite(node.Invitation{Name: "ci", Reusable: true}), c.invite(node.Invitation{Name: "laptop"})
		c.founder.Stop()

		for _, cfg := range []node.Config{{}, {Light: true}, {Client: true}} {
			m := c.host(reusable, cfg)
			m.Start()
			c.await(time.Second, m, node.Query{ID: "a"}, "desk/a")
			if !cfg.Client {
				testnet.PublishIDs(c, m.Node, "job")
			}
		}
		c.await(time.Second, desk, node.Query{Publisher: "ci"}, "ci/job", "ci/job")
		_, err := desk.Get(node.Ref{ID: "job"})
		must(c.T, err)

		laptop := c.host(single, node.Config{})
		c.wantRefused(laptop, team.ErrUnbound)
		c.founder.Start()
		laptop.Start()
	})
}

func TestAMemberPassesAJoinOnToAFounderThatCannotBeDialled(t *testing.T) {
	inTeam(t, node.Config{}, func(c *crew) {
		c.add("desk", node.Config{})
		synctest.Wait()
		c.founder.Stop()
		c.founder.Config.Light = true
		c.founder.Start()
		time.Sleep(time.Second)
		c.add("laptop", node.Config{Light: true})
		testkit.WantEqual(c, "the member", stateOf(c, c.founder.Node, "laptop"), []node.MemberState{node.MemberActive})
	})
}

func TestRemovalReachesEveryNode(t *testing.T) {
	inTeam(t, node.Config{ShareWith: []string{"eng"}}, func(c *crew) {
		testnet.Publish(c, c.founder.Node, testnet.Descriptor("secret", skill.API, skill.Private))
		desk, off := c.add("desk", node.Config{}), c.add("off", node.Config{})
		light := c.add("light", node.Config{Light: true})
		laptop := c.add("laptop", node.Config{ShareWith: []string{"desk"}}, "eng")
		testnet.PublishIDs(c, laptop.Node, "a")
		testnet.Publish(c, laptop.Node, testnet.Descriptor("own", skill.API, skill.Private))
		everything := node.Query{Private: true}
		c.await(time.Second, laptop, everything, "hq/secret", "laptop/a", "laptop/own")
		c.await(time.Second, desk, everything, "laptop/a", "laptop/own")
		c.await(time.Second, light, everything, "laptop/a")
		c.await(time.Second, off, everything, "laptop/a")
		off.Stop()

		must(c.T, c.founder.RemoveMember("laptop"))
		c.await(0, c.founder, everything, "hq/secret")
		time.Sleep(2 * time.Second)
		must(c.T, testnet.Lists(desk.Node, everything))
		must(c.T, testnet.Lists(light.Node, everything))
		must(c.T, testnet.Lists(laptop.Node, everything, "a", "own"))
		must(c.T, testnet.HasProblem(laptop.Node, problem.NotMember))
		testkit.WantMention(c, callID(c, laptop.Node, "theirs"), "out of its team", "removed")
		must(c.T, testnet.AllList([]*node.Node{c.founder.Node, desk.Node}))
		testkit.WantEqual(c, "its connections", len(laptop.Host.Network().Conns()), 0)

		off.Start()
		must(c.T, off.WaitReady(c.Context()))
		must(c.T, testnet.Lists(off.Node, everything))
		laptop.Stop()
		c.wantRefused(laptop, node.ErrTicketRemoved)

		laptop.Config.Join = c.invite(node.Invitation{Name: "laptop"}) // the name is free again, and the host may return
		laptop.Start()
		c.await(time.Second, off, everything, "laptop/a")
	})
}

func TestABackupBringsNoMemberBack(t *testing.T) {
	inTeam(t, node.Config{ShareWith: []string{"laptop"}}, func(c *crew) {
		testnet.Publish(c, c.founder.Node, testnet.Descriptor("secret", skill.API, skill.Private))
		desk, laptop := c.add("desk", node.Config{}), c.add("laptop", node.Config{})
		time.Sleep(time.Minute)
		var backup bytes.Buffer
		must(c.T, c.founder.Backup(&backup))
		laptop.Stop()
		must(c.T, c.founder.RemoveMember("laptop"))
		synctest.Wait()

		c.founder.Stop()
		c.founder.Config.DataDir = filepath.Join(c.TempDir(), "restored")
		must(c.T, store.Restore(c.founder.Config.DataDir, &backup))
		c.founder.Start()
		laptop.Start()
		time.Sleep(5 * time.Second)
		for _, m := range []*testnet.Machine{c.founder, desk} {
			testkit.WantEqual(c, "the member", stateOf(c, m.Node, "laptop"), []node.MemberState{node.MemberRemoved})
		}
		must(c.T, testnet.Lists(laptop.Node, node.Query{Private: true}))
		c.add("other", node.Config{}) // the team's key was in the backup
	})
}

func TestAReusableTicketEndsWithItsHolders(t *testing.T) {
	inTeam(t, node.Config{}, func(c *crew) {
		job := c.host(c.invite(node.Invitation{Name: "ci", Reusable: true, Expires: time.Minute}), node.Config{})
		job.Start()
		testnet.PublishIDs(c, job.Node, "a")
		c.await(time.Second, c.founder, node.Query{}, "ci/a")
		time.Sleep(time.Minute + 2*time.Second)
		c.await(0, c.founder, node.Query{})
		testkit.WantEqual(c, "its connections", len(job.Host.Network().Conns()), 0)
		testkit.WantEqual(c, "the member", stateOf(c, c.founder.Node, "ci"), []node.MemberState{node.MemberExpired})
	})
}

func TestSharesAndFilesFollowTheRoster(t *testing.T) {
	var src testnet.Source
	src.Set(testnet.AgentSkill("notes", skill.Private, map[string]string{"SKILL.md": "Take notes."}))
	inTeam(t, node.Config{ShareWith: []string{"eng"}, Sources: []source.Source{&src}}, func(c *crew) {
		must(c.T, testnet.HasProblem(c.founder.Node, problem.NotMember))
		desk := c.add("desk", node.Config{})
		job := c.host(c.invite(node.Invitation{Name: "ci", Reusable: true, Groups: []string{"eng"}}), node.Config{Light: true})
		job.Start()
		private := node.Query{Private: true}
		c.await(time.Second, job, private, "hq/notes")
		c.await(0, desk, private)

		must(c.T, c.founder.SetGroups("desk", "eng", "ops"))
		must(c.T, c.founder.SetGroups("ci"))
		c.await(time.Second, desk, private, "hq/notes")
		c.await(time.Second, job, private)
		notes, err := desk.Get(node.Ref{ID: "notes", Private: true})
		must(c.T, err)
		_, err = desk.File(c.Context(), notes, "SKILL.md")
		must(c.T, err)
		testkit.WantEqual(c, "the log", eventsOf(c.founder.Node, node.LogQuery{ID: "notes"}), []string{"published notes", "read desk notes"})
	})
}

func TestListsOfPublishersTakeNames(t *testing.T) {
	inTeam(t, node.Config{}, func(c *crew) {
		testnet.PublishIDs(c, c.founder.Node, "a")
		testnet.PublishIDs(c, c.add("desk", node.Config{}, "eng").Node, "b")
		for i, light := range []bool{false, true} {
			allowing := c.add(fmt.Sprint("allows", i), node.Config{Light: light, AllowPublishers: []string{"eng"}})
			blocking := c.add(fmt.Sprint("blocks", i), node.Config{Light: light, BlockPublishers: []string{"desk"}})
			time.Sleep(5 * time.Second)
			c.await(0, allowing, node.Query{}, "desk/b")
			c.await(0, blocking, node.Query{}, "hq/a")

			must(c.T, c.founder.SetGroups("hq", "eng"))
			c.await(2*time.Second, allowing, node.Query{}, "desk/b", "hq/a")
			must(c.T, c.founder.SetGroups("hq"))
		}
	})
}

func TestLeavingTakesNothingAlong(t *testing.T) {
	inTeam(t, node.Config{}, func(c *crew) {
		testnet.PublishIDs(c, c.founder.Node, "a")
		desk := c.add("desk", node.Config{})
		testnet.PublishIDs(c, desk.Node, "b")
		testnet.AwaitAll(c, c.mock.Running(), "a", "b")
		if _, err := c.founder.Leave(c.Context()); !errors.Is(err, node.ErrFounder) {
			c.Errorf("the founder left its members: %v", err)
		}

		stays, err := desk.Leave(c.Context())
		must(c.T, err)
		time.Sleep(2 * time.Second)
		testkit.WantEqual(c, "it stays in the roster", stays, false)
		testkit.WantEqual(c, "the member", stateOf(c, c.founder.Node, "desk"), []node.MemberState{node.MemberRemoved})
		must(c.T, testnet.Lists(c.founder.Node, node.Query{}, "a"))
		must(c.T, testnet.Lists(desk.Node, node.Query{}, "b"))
		stranger := c.mock.Add(node.Config{}, desk)
		time.Sleep(time.Minute)
		must(c.T, testnet.Lists(stranger.Node, node.Query{}))

		desk.Stop()
		desk.Config.Join = ""
		desk.Start()
		testnet.AwaitAll(c, []*node.Node{stranger.Node, desk.Node}, "b")
		testkit.WantEqual(c, "the nodes that it knows", len(desk.Nodes(true)), 2)
	})
}

func TestWhatOnlyTheFounderMayDo(t *testing.T) {
	inTeam(t, node.Config{}, func(c *crew) {
		_, noTeam := c.founder.Members()
		desk := c.add("desk", node.Config{}, "eng")
		invite := func(n *node.Node, name string, groups ...string) error {
			_, err := n.Invite(node.Invitation{Name: name, Groups: groups})
			return err
		}
		for _, test := range []struct{ got, want error }{
			{noTeam, node.ErrNoTeam},
			{invite(desk.Node, "other"), node.ErrNotFounder},
			{desk.RemoveMember("hq"), node.ErrNotFounder},
			{desk.SetGroups("desk", "admin"), node.ErrNotFounder},
			{c.founder.RemoveMember("hq"), node.ErrFounder},
			{c.founder.RemoveMember("nobody"), node.ErrNoMember},
			{invite(c.founder.Node, "Desk"), node.ErrBadName},
			{invite(c.founder.Node, "eng"), node.ErrBadName},
			{invite(c.founder.Node, "other", "desk"), node.ErrBadName},
			{invite(c.founder.Node, "two words"), node.ErrBadName},
			{invite(c.founder.Node, desk.ID()), node.ErrBadName},
			{c.founder.SetGroups("desk", "hq"), node.ErrBadName},
		} {
			if !errors.Is(test.got, test.want) {
				c.Errorf("got %v, want %v", test.got, test.want)
			}
		}
	})
}

func TestANodeIsInOneKindOfNetwork(t *testing.T) {
	dir := t.TempDir()
	founder := testnet.Start(t, node.Config{DataDir: dir})
	if _, err := founder.Invite(node.Invitation{Name: "no good"}); err == nil || founder.Audience() == node.TeamMembers {
		t.Fatalf("a refused invitation founded a team: %v", err)
	}
	ticket := testnet.Invite(t, founder, node.Invitation{Name: "desk"})
	testnet.Close(t, founder)
	for _, other := range []node.Config{{Open: true}, {NetworkKey: node.NewNetworkKey()}} {
		if _, err := testnet.Start(t, other).Invite(node.Invitation{Name: "desk"}); !errors.Is(err, node.ErrCannotInvite) {
			t.Errorf("got %v", err)
		}
		other.Join = ticket
		wantConfigError(t, other, "Join")
		other.Join, other.DataDir = "", dir
		wantConfigError(t, other, "DataDir")
	}
	wantConfigError(t, node.Config{Client: true, Join: ticket}, "Join")
}

func TestFoundingMovesToTheTeamsAddresses(t *testing.T) {
	const quic = "/ip4/127.0.0.1/udp/0/quic-v1"
	cfg := node.Config{DataDir: t.TempDir(), LoopbackOnly: true, TeamListen: []string{quic}}
	founder := testnet.Start(t, cfg)
	testnet.Start(t, node.Config{Join: testnet.Invite(t, founder, node.Invitation{Name: "desk"}), Light: true})
	for range 2 {
		if addrs := founder.Addrs(); len(addrs) != 1 || !strings.Contains(addrs[0], "quic") {
			t.Errorf("it listens on %v", addrs)
		}
		testnet.Close(t, founder)
		founder = testnet.Start(t, cfg)
	}
}

func TestNoDataFolderHasATicket(t *testing.T) {
	inTeam(t, node.Config{}, func(c *crew) {
		text := c.invite(node.Invitation{Name: "ci", Reusable: true})
		job := c.host(text, node.Config{})
		job.Start()
		seed := testnet.TicketSeed(c, text)
		for _, m := range []*testnet.Machine{c.founder, job} {
			m.Stop()
			must(c.T, filepath.WalkDir(m.Config.DataDir, func(path string, _ fs.DirEntry, err error) error {
				if data, _ := os.ReadFile(path); bytes.Contains(data, seed) || bytes.Contains(data, []byte(text[:60])) {
					c.Errorf("%s has the ticket", path)
				}
				return err
			}))
		}
	})
}

func TestALargeRosterFollowsTheJoin(t *testing.T) {
	const invited = 300
	inTeam(t, node.Config{}, func(c *crew) {
		quiet, busy := c.add("quiet", node.Config{}), c.add("busy", node.Config{})
		testnet.PublishIDs(c, busy.Node, "a")
		for i := range invited {
			c.invite(node.Invitation{Name: fmt.Sprint("m", i)})
		}
		for _, cfg := range []node.Config{{}, {Light: true}} {
			last := c.add(fmt.Sprint("last-", cfg.Light), cfg)
			must(c.T, last.WaitReady(c.Context()))
			c.await(0, last, node.Query{ID: "a"}, "busy/a")
			testnet.PublishIDs(c, quiet.Node, "b")
			c.await(3*time.Second, last, node.Query{}, "busy/a", "quiet/b")
			time.Sleep(3 * time.Second)
			testkit.WantEqual(c, "the last invited", stateOf(c, last.Node, fmt.Sprint("m", invited-1)), []node.MemberState{node.MemberInvited})
			must(c.T, quiet.Withdraw("b"))
		}
	})
}
