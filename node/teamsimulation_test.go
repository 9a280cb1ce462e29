package node_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/skill"
	"github.com/skillnode/skillnode/store"
)

// teamSimulation applies random invitations, removals, partitions, restarts and restores to a team. Every host
// offers one public tool and shares one private one, both named after it. The model is who has heard of which removal.
type teamSimulation struct {
	*crew
	random  *rand.Rand
	hosts   []*simulatedHost  // the founder first
	tickets map[string]string // the reusable ones, by name
	invited int
}

type simulatedHost struct {
	*testnet.Machine
	member, tool string
	server       *server
	heard        map[string]bool // the members that it has listed as removed
	backup       []byte
	heardThen    map[string]bool
}

func (s *teamSimulation) someHost() *simulatedHost { return s.hosts[s.random.IntN(len(s.hosts))] }

func (s *teamSimulation) equip(h *simulatedHost) {
	h.tool = fmt.Sprint("tool", len(s.hosts))
	h.heard = map[string]bool{}
	h.server = newServer(tool(h.tool, call.Everyone), testnet.Tool("private-"+h.tool, skill.Private, "", call.Everyone))
	h.Config.Sources = h.server.config().Sources
	h.Config.ShareWith = []string{"all"}
	h.Config.TTL = simulatedTTL
}

// join may fail, since the founder may be down or cut off, or the member removed.
func (s *teamSimulation) join() {
	name := fmt.Sprint("m", s.invited-s.random.IntN(2))
	ticket, reusable := s.tickets[name]
	if !reusable {
		if s.founder.Node == nil {
			return
		}
		s.invited++
		in := node.Invitation{Name: fmt.Sprint("m", s.invited), Groups: []string{"all"}, Reusable: s.random.IntN(3) == 0}
		name, ticket = in.Name, s.invite(in)
		if in.Reusable {
			s.tickets[name] = ticket
		}
	}
	h := &simulatedHost{Machine: s.host(ticket, node.Config{Light: s.random.IntN(4) == 0}), member: name}
	s.equip(h)
	if h.TryStart() == nil {
		h.Config.Join = ""
		s.hosts = append(s.hosts, h)
	}
}

func (s *teamSimulation) event() {
	switch h, roll := s.someHost(), s.random.IntN(20); {
	case h.Node == nil:
		h.Start()
	case roll < 4:
		s.join()
	case roll < 8 && s.founder.Node != nil && h.Machine != s.founder:
		if err := s.founder.RemoveMember(h.member); err != nil && !errors.Is(err, node.ErrNoMember) {
			s.Fatal(err)
		}
	case roll < 10:
		var backup bytes.Buffer
		s.observe(h)
		h.heardThen = maps.Clone(h.heard)
		must(s.T, h.Backup(&backup))
		h.backup = backup.Bytes()
	case roll < 13 && h.backup != nil:
		h.Stop()
		h.Config.DataDir = filepath.Join(s.TempDir(), "restored")
		must(s.T, store.Restore(h.Config.DataDir, bytes.NewReader(h.backup)))
		h.heard = maps.Clone(h.heardThen)
		h.Start()
	case roll < 16:
		if roll%2 == 0 {
			h.Unplug()
		}
		h.Stop()
	case roll < 19:
		var side []*testnet.Machine
		for _, other := range s.hosts {
			if s.random.IntN(2) == 0 {
				side = append(side, other.Machine)
			}
		}
		s.mock.Partition(side...)
	default:
		s.mock.Partition()
	}
	pauses := []time.Duration{0, 10 * time.Millisecond, time.Second, 20 * time.Second}
	time.Sleep(pauses[s.random.IntN(len(pauses))])
}

// observe adds to what a host has heard, and checks that it has forgotten nothing.
func (s *teamSimulation) observe(h *simulatedHost) {
	members, err := h.Members()
	must(s.T, err)
	for _, m := range members {
		if h.heard[m.Name] && m.State != node.MemberRemoved {
			s.Fatalf("%s has %s back as %s", h.member, m.Name, m.State)
		}
		h.heard[m.Name] = m.State == node.MemberRemoved
	}
}

// check holds every running host to the removals that it has heard of.
func (s *teamSimulation) check() {
	running := slices.DeleteFunc(slices.Clone(s.hosts), func(h *simulatedHost) bool { return h.Node == nil })
	for _, h := range running {
		s.observe(h)
	}
	synctest.Wait()
	for _, h := range running {
		found, err := h.FindContext(s.Context(), node.Query{Private: true})
		must(s.T, err)
		for listed := range found.All() {
			if listed.Publisher.PeerID != h.ID() && (h.heard[listed.Publisher.Member] || listed.Publisher.Member == "") {
				s.Fatalf("%s lists %s of %q", h.member, listed.ID, listed.Publisher.Member)
			}
		}
		own, err := h.Get(node.Ref{ID: h.tool, Publisher: h.ID()})
		must(s.T, err)
		for _, out := range running {
			if out == h || !h.heard[out.member] {
				continue
			}
			if out.CallUnlisted(s.Context(), h.ID(), h.tool, call.Request{Pin: own.Pin}) == nil {
				s.Fatalf("%s served %s", h.member, out.member)
			}
			must(s.T, testnet.Lists(out.Node, node.Query{ID: "private-" + h.tool, Private: true}))
		}
	}
}

// settle heals the network. Members that can reach each other must then agree on who is in, and list those.
func (s *teamSimulation) settle() {
	s.mock.Partition()
	for _, h := range s.hosts {
		if h.Node == nil {
			h.Start()
		}
	}
	testkit.Within(s, time.Minute, func() error {
		s.check()
		removed := s.hosts[0].heard
		in := slices.DeleteFunc(slices.Clone(s.hosts), func(h *simulatedHost) bool { return removed[h.member] })
		var want []string
		for _, h := range in {
			want = append(want, h.member+"/"+h.tool)
		}
		slices.Sort(want)
		for _, h := range in {
			if err := finds(h.Node, node.Query{}, want...); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestTeamSimulation(t *testing.T) {
	testkit.Slow(t)
	for seed := *firstSeed; seed < *firstSeed+*simulationSeeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
				founder := &simulatedHost{Machine: mock.Prepare(node.Config{Name: "hq", DataDir: t.TempDir()}), member: "hq"}
				s := &teamSimulation{
					crew: &crew{T: t, mock: mock, founder: founder.Machine}, random: rand.New(rand.NewPCG(uint64(seed), 0)), tickets: map[string]string{},
				}
				s.equip(founder)
				s.hosts = append(s.hosts, founder)
				founder.Start()
				for range 3 {
					for range 2 {
						s.join()
					}
					time.Sleep(time.Minute) // so that each has met more than its ticket names
					for range 15 {
						s.event()
						s.check()
					}
					s.settle()
				}
			})
		})
	}
}
