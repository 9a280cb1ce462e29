package node_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

var (
	simulationSeeds = flag.Int("seeds", 8, "how many seeds TestSimulation runs")
	firstSeed       = flag.Int("first-seed", 1, "the seed that TestSimulation starts from")
)

const (
	simulatedTTL = 5 * time.Minute
	// spareSlots is how many publishers a cache has room for besides the lasting nodes. Several times as many visit.
	spareSlots = 2
)

// simulation applies random events to a network, and keeps a model of what each publisher means to list.
// The seed fixes the events; identities and the order of messages differ from run to run.
type simulation struct {
	*testing.T
	random   *rand.Rand
	mock     *testnet.Mock
	machines []*testnet.Machine
	model    map[*testnet.Machine]map[string]*skill.Descriptor
	// mayLinger has, for each stopped publisher, every entry that some node may still rightly list.
	mayLinger map[*testnet.Machine]map[skill.Entry]bool
	stoppedAt map[*testnet.Machine]time.Time
	edits     int
	cache     node.CacheLimits
}

func newSimulation(t *testing.T, mock *testnet.Mock, seed uint64, full, light int) *simulation {
	s := &simulation{
		T: t, random: rand.New(rand.NewPCG(seed, 0)), mock: mock, model: map[*testnet.Machine]map[string]*skill.Descriptor{},
		mayLinger: map[*testnet.Machine]map[skill.Entry]bool{}, stoppedAt: map[*testnet.Machine]time.Time{},
		cache: node.CacheLimits{Publishers: full + light + spareSlots},
	}
	for i := range full + light {
		var join []*testnet.Machine
		if i > 0 {
			join = append(join, s.machines[s.random.IntN(min(i, full))])
		}
		m := mock.Add(node.Config{Light: i >= full, DataDir: t.TempDir(), TTL: simulatedTTL, Cache: s.cache}, join...)
		s.machines, s.model[m], s.mayLinger[m] = append(s.machines, m), map[string]*skill.Descriptor{}, map[skill.Entry]bool{}
	}
	time.Sleep(time.Minute) // so that each has met more than its seed
	return s
}

func pick[T any](s *simulation, items []T) T { return items[s.random.IntN(len(items))] }

func (s *simulation) event() {
	m, id := pick(s, s.machines), fmt.Sprint("skill", s.random.IntN(4))
	switch roll := s.random.IntN(20); {
	case m.Node == nil:
		m.Start()
	case roll < 8:
		d := testnet.Descriptor(id, pick(s, skill.Types()), pick(s, []skill.Access{skill.Public, skill.Restricted, skill.Private}))
		s.edits++
		d.Version = fmt.Sprint("1.0.", s.edits)
		testnet.Publish(s, m.Node, d)
		s.model[m][id], s.mayLinger[m][d.Entry()] = d, d.Access != skill.Private
	case roll < 12:
		if (m.Withdraw(id) == nil) != (s.model[m][id] != nil) {
			s.Fatalf("withdrawing %s disagrees with the model", id)
		}
		delete(s.model[m], id)
	case roll < 16:
		if roll%2 == 0 {
			m.Unplug() // a crash, as peers see it
		}
		m.Stop()
		s.stoppedAt[m] = time.Now()
	case roll < 19:
		s.mock.Partition(slices.DeleteFunc(slices.Clone(s.machines), func(*testnet.Machine) bool { return s.random.IntN(2) == 0 })...)
	default:
		s.mock.Partition()
	}
	time.Sleep(pick(s, []time.Duration{0, 0, 10 * time.Millisecond, time.Second, 20 * time.Second, simulatedTTL + time.Second}))
}

func (s *simulation) fullNodes() []*testnet.Machine {
	return slices.DeleteFunc(slices.Clone(s.machines), func(m *testnet.Machine) bool { return m.Node == nil || m.Light() })
}

// settle heals the network, and checks that every running node agrees with the model within 30 seconds.
func (s *simulation) settle() {
	s.mock.Partition()
	if len(s.fullNodes()) == 0 {
		return
	}
	testkit.Within(s, 30*time.Second, func() error {
		for _, n := range s.mock.Running() {
			for i, publisher := range s.machines {
				if err := s.agrees(n, publisher); err != nil {
					return fmt.Errorf("%s, of publisher %d: %w", n.PeerID(), i, err)
				}
			}
		}
		return nil
	})
	for _, publisher := range s.machines {
		if publisher.Node != nil {
			s.checkDescriptors(pick(s, s.mock.Running()), publisher)
		}
	}
}

// visit runs a publisher with a new identity on a settled network. Every node must list it, and then it leaves for good.
func (s *simulation) visit() {
	hosts := s.fullNodes()
	if len(hosts) == 0 {
		return
	}
	way := s.random.IntN(3)
	visitor := s.mock.Add(node.Config{Light: s.random.IntN(2) == 0, TTL: simulatedTTL, Cache: s.cache, WithdrawOnExit: way == 0}, pick(s, hosts))
	testnet.PublishIDs(s, visitor.Node, "visitor")
	testkit.Within(s, 30*time.Second, func() (err error) {
		for _, m := range hosts {
			err = cmp.Or(err, testnet.Lists(m.Node, node.Query{Publisher: visitor.ID()}, "visitor"))
		}
		return err
	})
	if way == 1 {
		visitor.Unplug()
	}
	s.mock.Remove(visitor)
	if way == 1 { // a node that was not its neighbour knows only once it has missed its renewals
		time.Sleep(simulatedTTL * 2 / 3)
	}
}

func (s *simulation) public(publisher *testnet.Machine) map[skill.Entry]bool {
	entries := map[skill.Entry]bool{}
	for _, d := range s.model[publisher] {
		if d.Access != skill.Private {
			entries[d.Entry()] = true
		}
	}
	return entries
}

func (s *simulation) agrees(n *node.Node, publisher *testnet.Machine) error {
	found, err := n.FindContext(s.Context(), node.Query{Publisher: publisher.ID()})
	must(s.T, err)
	if n.Light() && !found.Complete {
		return errors.New("a light node has only its cache to answer from")
	}
	got := map[skill.Entry]bool{}
	for listed := range found.All() {
		got[listed.Entry] = true
		if publisher.Node == nil && (!s.mayLinger[publisher][listed.Entry] || time.Since(s.stoppedAt[publisher]) > simulatedTTL) {
			return fmt.Errorf("%s is listed, though withdrawn or expired", listed.ID)
		}
	}
	if want := s.public(publisher); publisher.Node != nil && !maps.Equal(got, want) {
		return fmt.Errorf("lists %v, want %v", got, want)
	}
	return nil
}

func (s *simulation) checkDescriptors(reader *node.Node, publisher *testnet.Machine) {
	for entry := range s.public(publisher) {
		d, err := reader.Descriptor(s.Context(), node.Ref{ID: entry.ID, Publisher: publisher.ID()})
		if err != nil || d.Entry() != entry {
			s.Fatalf("the descriptor of %s is %v, %v", entry.ID, d, err)
		}
	}
}

func TestSimulation(t *testing.T) {
	testkit.Slow(t)
	for seed := *firstSeed; seed < *firstSeed+*simulationSeeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
				s := newSimulation(t, mock, uint64(seed), 3+seed%5, 1+seed%3)
				for range 3 {
					for range 12 {
						s.event()
					}
					s.settle()
					for range 3 {
						s.visit()
					}
				}
				for _, m := range s.machines {
					if m.Node == nil {
						m.Start()
					}
				}
				s.settle()
				testkit.Within(t, 30*time.Second, func() error {
					if slices.ContainsFunc(mock.Running(), func(n *node.Node) bool { return !n.Complete() }) {
						return errors.New("a node is incomplete")
					}
					return nil
				})
			})
		})
	}
}
