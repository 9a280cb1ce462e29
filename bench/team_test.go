//go:build bench

package bench

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/team"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/store"
)

// growTeam adds members that each publish one skill, with tickets for one host or with a reusable one.
func growTeam(t *testing.T, mock *testnet.Mock, size int, reusable bool) []*testnet.Machine {
	machines := []*testnet.Machine{mock.Add(node.Config{Name: "hq"})}
	ticket := testnet.Invite(t, machines[0].Node, node.Invitation{Name: "pool", Reusable: true})
	for i := 1; i < size; i++ {
		if !reusable {
			ticket = testnet.Invite(t, machines[0].Node, node.Invitation{Name: fmt.Sprint("m", i)})
		}
		machines = append(machines, mock.Add(node.Config{Join: ticket}))
		time.Sleep(time.Second)
	}
	return publishOneEach(t, machines)
}

func publishOneEach(t *testing.T, machines []*testnet.Machine) []*testnet.Machine {
	for i, m := range machines {
		testnet.Publish(t, m.Node, descriptor(i))
	}
	time.Sleep(10 * time.Minute)
	return machines
}

func TestTeamRemoval(t *testing.T) {
	const members, oneWay = 200, 25 * time.Millisecond
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock, _ := meteredMock(t)
		machines := growTeam(t, mock, members, false)
		mock.Delay(oneWay)
		var times []time.Duration
		for range 5 {
			gone := machines[len(machines)-1]
			machines = machines[:len(machines)-1]
			lists := func(m *testnet.Machine) bool { return testnet.Lists(m.Node, node.Query{Publisher: gone.ID()}) != nil }
			if slices.ContainsFunc(machines, func(m *testnet.Machine) bool { return !lists(m) }) {
				t.Fatal("the member is not listed everywhere")
			}
			times = append(times, timed(func() {
				must(t, machines[0].RemoveMember(gone.Name()))
				testkit.Eventually(t, func() error {
					if slices.ContainsFunc(machines, lists) || len(gone.Host.Network().Conns()) > 0 {
						return errors.New("it is still listed or connected")
					}
					return nil
				})
			}))
			time.Sleep(time.Minute)
		}
		report(slices.Max(times) <= time.Second, "1 s",
			"a removal, until none of %d members lists it or is connected to it, at a round trip of %v: %s; at most %s",
			members, 2*oneWay, ms(median(times)), ms(slices.Max(times)))
	})
}

func TestTeamIdleTraffic(t *testing.T) {
	const size, idle = 100, 2 * time.Hour
	measure := func(grow func(*testing.T, *testnet.Mock) []*testnet.Machine) (perSecond float64) {
		testkit.InVirtualTime(t, func(t *testing.T) {
			mock, ms := meteredMock(t)
			machines := grow(t, mock)
			time.Sleep(time.Hour)
			for _, bytes := range ms.during(machines, payload, func() { time.Sleep(idle) }) {
				perSecond += float64(bytes) / idle.Seconds() / size
			}
		})
		return perSecond
	}
	open := measure(func(t *testing.T, mock *testnet.Mock) []*testnet.Machine {
		machines := []*testnet.Machine{mock.Add(node.Config{})}
		for range size - 1 {
			machines = append(machines, mock.Add(node.Config{}, machines[rand.N(len(machines))]))
			time.Sleep(time.Second)
		}
		return publishOneEach(t, machines)
	})
	members := measure(func(t *testing.T, mock *testnet.Mock) []*testnet.Machine { return growTeam(t, mock, size, false) })
	holders := measure(func(t *testing.T, mock *testnet.Mock) []*testnet.Machine { return growTeam(t, mock, size, true) })
	report(members <= 1.1*open, "within a tenth",
		"%d idle full nodes, in bytes a second: a team %.0f; an open network %.0f; all on one reusable ticket %.0f",
		size, members, open, holders)
}

// rosterOf is a team.Storage in memory.
type rosterOf map[string][]byte

func (r rosterOf) TeamValues() (map[string][]byte, error) { return maps.Clone(r), nil }

func (r rosterOf) SetTeamValues(values map[string][]byte) error {
	maps.Copy(r, values)
	return nil
}

// foundedFolder returns the data folder of a founder whose roster has so many members, each bound to a host.
func foundedFolder(t *testing.T, members int) string {
	dir, stored := t.TempDir(), rosterOf{}
	key, err := store.Identity(store.IdentityPath(dir), true)
	must(t, err)
	self, err := peer.IDFromPrivateKey(key)
	must(t, err)
	m, err := team.Load(team.Config{Self: self, Storage: stored, Now: time.Now, OnChange: func([]team.News) {}})
	must(t, err)
	must(t, m.Found("hq"))
	for i := range members {
		_, err := m.Invite(team.Terms{Name: fmt.Sprint("m", i), Groups: []string{"staff"}}, nil)
		must(t, err)
	}
	for _, member := range m.Members() {
		_, public, err := crypto.GenerateEd25519Key(nil)
		must(t, err)
		host, err := peer.IDFromPublicKey(public)
		must(t, err)
		must(t, m.Bind(member.Key, host))
	}
	disk, err := store.Open(dir)
	must(t, err)
	must(t, errors.Join(disk.SetTeamValues(stored), disk.Close()))
	return dir
}

func TestTeamJoin(t *testing.T) {
	const running, large = 10, 5000
	var founders []*node.Node
	for _, absent := range []int{0, large - running} {
		founder := testnet.Start(t, node.Config{DataDir: foundedFolder(t, absent)})
		for i := range running {
			member := testnet.Start(t, node.Config{Join: testnet.Invite(t, founder, node.Invitation{Name: fmt.Sprint("host", i)})})
			testnet.Publish(t, member, descriptors(i*skillsEach, skillsEach)...)
		}
		founders = append(founders, founder)
	}
	for _, role := range []node.Config{{}, {Light: true}} {
		times := make([][]time.Duration, len(founders))
		for round := range 15 {
			for i, founder := range founders {
				role.DataDir = t.TempDir()
				role.Join = testnet.Invite(t, founder, node.Invitation{Name: fmt.Sprintf("new-%v-%d", role.Light, round)})
				awaitQuiet(t)
				var n *node.Node
				times[i] = append(times[i], timed(func() {
					n = testnet.Start(t, role)
					must(t, n.WaitReady(t.Context()))
					if found, err := n.FindContext(t.Context(), node.Query{}); err != nil || found.Total != running*skillsEach {
						t.Fatalf("found %d, %v", found.Total, err)
					}
				}))
				testnet.Close(t, n)
			}
		}
		few, many := median(times[0]), median(times[1])
		report(many <= few*3/2 && many < time.Second, "under 1 s, and at most half as long again",
			"a ticket for one host to a complete answer (light: %v): %s with a roster of %d; %s with %d", role.Light, ms(few), running,
			ms(many), large)
	}
}

func TestTeamWeekOfReplicas(t *testing.T) {
	const interval = 10 * time.Minute
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		founder := mock.Add(node.Config{DataDir: t.TempDir()})
		ticket := testnet.Invite(t, founder.Node, node.Invitation{Name: "pool", Reusable: true})
		stored := func() (size int) {
			founder.Stop()
			defer founder.Start()
			disk, err := store.Open(founder.Config.DataDir)
			must(t, err)
			values, err := disk.TeamValues()
			must(t, errors.Join(err, disk.Close()))
			for _, value := range values {
				size += len(value)
			}
			return size
		}
		before, replicas := stored(), int(7*24*time.Hour/interval)
		for range replicas {
			replica := mock.Add(node.Config{Join: ticket})
			testnet.Publish(t, replica.Node, descriptor(0))
			time.Sleep(time.Minute)
			must(t, testnet.Lists(founder.Node, node.Query{Publisher: replica.ID()}, descriptor(0).ID))
			mock.Remove(replica)
			time.Sleep(interval - time.Minute)
		}
		after := stored()
		report(after == before, "the same", "the stored roster: %d bytes before %d replicas in a week, and %d after", before, replicas, after)
	})
}
