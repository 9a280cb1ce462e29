package node_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"pgregory.net/rapid"

	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// marker is in every part of a private skill that could travel, and nowhere else.
const marker = "c0nfidential"

func privateSkill(number int, capability skill.Type) *skill.Descriptor {
	d := testnet.Descriptor(fmt.Sprint(marker, number), capability, skill.Private)
	d.Provider.Name, d.Tags = marker, []string{marker}
	return d
}

// wiretap records all that is sent to each host, stream by stream.
type wiretap struct {
	mu     sync.Mutex
	sentTo map[string][]*bytes.Buffer // by peer id
}

func tap(mock *testnet.Mock) *wiretap {
	w := &wiretap{sentTo: map[string][]*bytes.Buffer{}}
	mock.WrapHost = func(h host.Host) host.Host {
		return testnet.Tap(h, func(s network.Stream) testnet.StreamTap {
			w.mu.Lock()
			defer w.mu.Unlock()
			sent, to := new(bytes.Buffer), s.Conn().RemotePeer().String()
			w.sentTo[to] = append(w.sentTo[to], sent)
			return testnet.StreamTap{Read: func([]byte) {}, Wrote: func(data []byte) {
				w.mu.Lock()
				defer w.mu.Unlock()
				sent.Write(data)
			}}
		})
	}
	return w
}

func (w *wiretap) hasHeard(m *testnet.Machine, text string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.sentTo[m.ID()], func(sent *bytes.Buffer) bool { return bytes.Contains(sent.Bytes(), []byte(text)) })
}

func isOnDisk(t *testing.T, m *testnet.Machine, text string) (found bool) {
	must(t, filepath.WalkDir(m.Config.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		found = found || bytes.Contains(data, []byte(text))
		return err
	}))
	return found
}

// step is one change at one of two publishers: a new version of a skill, or with none its withdrawal.
type step struct {
	publisher int
	id        string
	skill     *skill.Descriptor
}

func drawSteps(t *rapid.T) (steps []step) {
	for range rapid.IntRange(1, 12).Draw(t, "steps") {
		number, capability := rapid.IntRange(0, 3).Draw(t, "id"), rapid.SampledFrom(skill.Types()).Draw(t, "type")
		s := step{publisher: rapid.IntRange(0, 1).Draw(t, "publisher"), id: fmt.Sprint("skill", number)}
		switch access := rapid.SampledFrom([]skill.Access{skill.Public, skill.Restricted, skill.Private, "", marker}).Draw(t, "access"); access {
		case "":
		case marker:
			s.skill = privateSkill(number, capability)
			s.id = s.skill.ID
		case skill.Private: // an id that may have been public, with new text
			s.skill = privateSkill(number, capability)
			s.skill.ID = s.id
		default:
			s.skill = testnet.Descriptor(s.id, capability, access)
		}
		steps = append(steps, s)
	}
	return steps
}

func TestProtocolRulesHoldAcrossTheNetwork(t *testing.T) {
	testkit.Slow(t)
	testkit.Check(t, func(drawn *rapid.T) {
		steps := drawSteps(drawn)
		inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
			wires := tap(mock)
			first := mock.Add(node.Config{})
			machines := []*testnet.Machine{first, mock.Add(node.Config{}, first), mock.Add(node.Config{DataDir: t.TempDir()}, first)}
			model := []map[string]*skill.Descriptor{{}, {}, {}}
			for _, s := range steps {
				if s.skill != nil {
					testnet.PublishNative(t, machines[s.publisher].Node, s.skill, testnet.Native(s.skill.Name))
					model[s.publisher][s.id] = s.skill
				} else if machines[s.publisher].Withdraw(s.id) == nil {
					delete(model[s.publisher], s.id)
				}
				time.Sleep(time.Duration(len(s.id)%2) * time.Second) // some changes share a head
			}
			time.Sleep(2 * time.Second)
			for at, m := range machines {
				checkAgainstModel(t, m, at, machines, model)
			}
			machines[2].Stop()
			if slices.ContainsFunc(machines, func(m *testnet.Machine) bool { return wires.hasHeard(m, marker) }) || isOnDisk(t, machines[2], marker) {
				t.Errorf("private bytes left their node after %+v", steps)
			}
		})
	})
}

func checkAgainstModel(t *testing.T, m *testnet.Machine, at int, machines []*testnet.Machine, model []map[string]*skill.Descriptor) {
	for _, capability := range append(skill.Types(), "") {
		for _, credentials := range []bool{false, true} {
			for from, skills := range model {
				visible := maps.Clone(skills)
				maps.DeleteFunc(visible, func(_ string, d *skill.Descriptor) bool {
					return (capability != "" && d.CapabilityType != capability) || !d.Access.Listed(credentials && from == at)
				})
				q := node.Query{Type: capability, Private: credentials, Publisher: machines[from].ID()}
				must(t, testnet.Lists(m.Node, q, slices.Collect(maps.Keys(visible))...))
			}
		}
	}
	for from, skills := range model {
		for id, want := range skills {
			got, err := m.Descriptor(t.Context(), node.Ref{ID: id, Publisher: machines[from].ID()})
			if want.Access == skill.Private {
				wantError(t, err, node.ErrNotFound)
			} else if err != nil || !bytes.Equal(got.JSON(), want.JSON()) {
				t.Fatalf("the descriptor of %s is %v, %v", id, got, err)
			}
		}
	}
}

func TestChangingAPrivateSkillPublishesNothing(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		a := mock.Add(node.Config{})
		b := mock.Add(node.Config{}, a)
		testnet.PublishIDs(t, a.Node, "public")
		testnet.AwaitAll(t, mock.Running(), "public")
		visible := func() string {
			time.Sleep(10 * time.Second)
			return fmt.Sprint(door.Of(a).Revision(listing.Publishers, false), door.Of(b).Revision(listing.Publishers, true),
				a.Status(false).Skills, a.Name(), a.Publishers(false), b.Publishers(true), a.Tags(false, 9))
		}
		before := visible()
		testnet.Publish(t, a.Node, privateSkill(1, skill.API), privateSkill(2, skill.Task))
		during := visible()
		must(t, a.Withdraw(privateSkill(1, skill.API).ID))
		if after := visible(); before != during || before != after {
			t.Errorf("the public view went from\n%s to\n%s to\n%s", before, during, after)
		}
	})
}

func TestSharingReachesTheNamedPeerOnly(t *testing.T) {
	testkit.Slow(t)
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		wires := tap(mock)
		third := mock.Add(node.Config{DataDir: t.TempDir()})
		named := mock.Add(node.Config{DataDir: t.TempDir(), ShareWith: []string{third.ID()}}, third)
		sharer := mock.Add(node.Config{DataDir: t.TempDir(), TTL: time.Minute, ShareWith: []string{named.ID()}}, third)
		one, two := privateSkill(1, skill.API), privateSkill(2, skill.API)
		testnet.Publish(t, sharer.Node, one, two, testnet.Descriptor("public", skill.API, skill.Public))
		namedSees := func(limit time.Duration, ids ...string) {
			t.Helper()
			testkit.Within(t, limit, func() error {
				return errors.Join(testnet.Lists(named.Node, node.Query{Private: true}, append(ids, "public")...), testnet.AllList(mock.Running(), "public"))
			})
		}
		namedSees(10*time.Second, one.ID, two.ID)
		must(t, hasDescriptor(t, named.Node, one))

		must(t, sharer.Withdraw(two.ID))
		namedSees(2*time.Second, one.ID)
		time.Sleep(time.Hour)
		namedSees(0, one.ID)
		named.Stop()
		testkit.Eventually(t, func() error { return testnet.HasProblem(sharer.Node, "share") })
		named.Start()
		namedSees(30*time.Second, one.ID)

		sharer.Stop()
		sharer.Config.ShareWith = nil
		sharer.Start()
		namedSees(2 * time.Second)

		must(t, testnet.Lists(third.Node, node.Query{Private: true}, "public"))
		third.Stop()
		named.Stop()
		if !wires.hasHeard(named, marker) || !wires.hasHeard(third, "public") || !isOnDisk(t, third, "public") {
			t.Fatal("the test cannot see what did travel")
		}
		if wires.hasHeard(third, marker) || isOnDisk(t, third, marker) || isOnDisk(t, named, marker) {
			t.Error("private bytes went further than the named peer's memory")
		}
	})
}
