package dht_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	kbucket "github.com/libp2p/go-libp2p-kbucket"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/internal/tree/codec"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// holds returns an error unless the node has these descriptors without asking anyone.
func holds(m *testnet.Machine, ids ...string) error {
	for _, id := range ids {
		s, err := m.Get(node.Ref{ID: id})
		if err != nil {
			return err
		}
		if door.Of(m.Node).HeldDescriptor(s) == nil {
			return fmt.Errorf("%s lacks the descriptor of %s", m.ID(), id)
		}
	}
	return nil
}

func nearestHold(publisher peer.ID, machines []*testnet.Machine, ids ...string) (err error) {
	var peers []peer.ID
	for _, m := range machines {
		peers = append(peers, m.Host.ID())
	}
	for _, id := range kbucket.SortClosestPeers(peers, kbucket.ConvertPeerID(publisher))[:min(3, len(peers))] {
		err = errors.Join(err, holds(machines[slices.Index(peers, id)], ids...))
	}
	return err
}

// leave has a publisher come, publish and go.
func (f *fleet) leave(remove func(*testnet.Mock, *testnet.Machine), ids ...string) peer.ID {
	publisher := f.add(node.Config{}, ids...)
	id := publisher.Host.ID()
	time.Sleep(time.Second)
	remove(f.mock, publisher)
	return id
}

// replaceOldest adds a node, and removes the oldest some time after that one is ready.
func (f *fleet) replaceOldest(after time.Duration, remove func(*testnet.Mock, *testnet.Machine)) {
	newcomer := f.mock.Add(node.Config{}, f.live[len(f.live)-1])
	must(f, newcomer.WaitReady(f.Context()))
	time.Sleep(after)
	remove(f.mock, f.live[0])
	f.live = append(f.live[1:], newcomer)
}

func TestKeepersHandOnWhileEveryNodeIsReplacedTwice(t *testing.T) {
	testkit.Slow(t)
	for name, c := range map[string]struct {
		remove func(*testnet.Mock, *testnet.Machine)
		after  time.Duration
	}{"stopped": {(*testnet.Mock).Remove, 0}, "killed": {kill, 200 * time.Millisecond}} {
		for _, size := range []int{1, 3, 12} {
			t.Run(fmt.Sprint(size, " nodes ", name), func(t *testing.T) {
				inFleet(t, size, func(f *fleet) {
					ids := testnet.IDs("kept", 60)
					publisher := f.leave(c.remove, ids...)
					for range 2 * size {
						f.replaceOldest(c.after, c.remove)
					}
					testkit.Within(f, 5*time.Second, func() error { return nearestHold(publisher, f.live, ids...) })
					for _, m := range f.live {
						_, err := m.Descriptor(f.Context(), node.Ref{ID: ids[0]})
						must(f, err)
					}
				})
			})
		}
	}
}

func TestKeepersHandOnNativeDescriptions(t *testing.T) {
	inFleet(t, 3, func(f *fleet) {
		publisher := f.add(node.Config{})
		testnet.PublishNative(f, publisher.Node, testnet.Descriptor("kept", skill.API, skill.Public), testnet.Native("kept"))
		time.Sleep(time.Second)
		f.mock.Remove(publisher)
		for range 6 {
			f.replaceOldest(0, (*testnet.Mock).Remove)
		}
		for _, m := range f.live {
			_, err := m.Native(f.Context(), node.Ref{ID: "kept"})
			must(f, err)
		}
	})
}

func TestKeepersFollowTheNearestAsNodesJoinAndDie(t *testing.T) {
	testkit.Slow(t)
	inFleet(t, 3, func(f *fleet) {
		publisher := f.leave(kill, "kept")
		for range 27 {
			f.live = append(f.live, f.add(node.Config{}))
			time.Sleep(time.Second)
		}
		for ; len(f.live) > 1; f.live = f.live[1:] {
			testkit.Within(f, 30*time.Second, func() error { return nearestHold(publisher, f.live, "kept") })
			kill(f.mock, f.live[0])
		}
	})
}

func TestKeepersThatStopTogetherHandOnToOneThatStays(t *testing.T) {
	inFleet(t, 8, func(f *fleet) {
		f.leave(kill, "kept")
		time.Sleep(time.Second)
		stays := f.live[slices.IndexFunc(f.live, func(m *testnet.Machine) bool { return holds(m, "kept") != nil })]
		var stopping sync.WaitGroup
		for _, m := range f.live {
			if m != stays {
				stopping.Go(func() { testnet.Close(f, m.Node) })
			}
		}
		stopping.Wait()
		must(f, holds(stays, "kept"))
	})
}

func TestAKeeperStillHandsOnAfterARestart(t *testing.T) {
	inFleet(t, 0, func(f *fleet) {
		f.live = append(f.live, f.add(node.Config{DataDir: f.TempDir()}))
		f.leave(kill, "kept")
		f.live[0].Stop()
		f.live[0].Start()
		f.replaceOldest(0, (*testnet.Mock).Remove)
		must(f, holds(f.live[0], "kept"))
	})
}

// countOffers counts the offers and the requests for descriptors that nodes added from now on make.
func (f *fleet) countOffers() *atomic.Int64 {
	var count atomic.Int64
	f.mock.WrapHost = func(h host.Host) host.Host {
		return testnet.Tap(h, func(s network.Stream) testnet.StreamTap {
			first := s.Stat().Direction == network.DirOutbound && s.Protocol() == dht.SyncProtocol
			return testnet.StreamTap{Read: func([]byte) {}, Wrote: func(frame []byte) {
				var req struct {
					Op      int   `cbor:"1,keyasint"`
					Version []any `cbor:"5,keyasint"`
				}
				if first && codec.Unmarshal(frame[1:], &req) == nil && (req.Version != nil || req.Op == 5) {
					count.Add(1)
				}
				first = false
			}}
		})
	}
	return &count
}

func TestHandingOnComesToRest(t *testing.T) {
	testkit.Slow(t)
	for name, limits := range map[string]node.CacheLimits{"with room": {}, "with none": {DescriptorBytes: 2000}} {
		t.Run(name, func(t *testing.T) {
			inFleet(t, 0, func(f *fleet) {
				offers := f.countOffers()
				for range 8 {
					f.live = append(f.live, f.add(node.Config{Cache: limits}))
				}
				f.mock.WrapHost = nil // a publisher's own offers are not counted
				publisher := f.add(node.Config{}, testnet.IDs("kept", 20)...)
				time.Sleep(time.Second)
				offers.Store(0)
				if time.Sleep(time.Hour); limits.DescriptorBytes == 0 && offers.Load() > 0 {
					f.Errorf("%d requests while the publisher was alive", offers.Load())
				}
				f.mock.Remove(publisher)
				time.Sleep(5 * time.Second)
				settled := offers.Load()
				if time.Sleep(time.Hour); settled == 0 || offers.Load() != settled {
					f.Errorf("%d requests at first, and %d in the end", settled, offers.Load())
				}
			})
		})
	}
}

func TestAnInvalidDescriptorIsPassedOverAndNotFetchedAgain(t *testing.T) {
	inFleet(t, 0, func(f *fleet) {
		keeper := f.add(node.Config{})
		ids := testnet.IDs("valid", 100)
		var b tree.Builder
		bodies := map[string][]byte{}
		for _, id := range append(testnet.IDs("invalid", 5), ids...) {
			d, err := testnet.Descriptor(id, skill.API, skill.Public).InSignedEdition()
			must(f, err)
			body := d.JSON()
			if !slices.Contains(ids, id) {
				body = bytes.Replace(body, []byte(`"application/json"`), []byte(`""`), 1)
			}
			bodies[id] = body
			b.Add(&tree.Record{Entry: d.Entry(), Edition: skill.SignedEdition, Descriptor: tree.Sum(body), DescriptorSize: len(body)})
		}
		publisher := newRelay(f, f.mock.Prepare(node.Config{}).Boot())
		var sent atomic.Int64
		publisher.intercept = func(op int, s frames) bool {
			var refs [][]any
			for op == 5 && s.receive(&refs) == nil {
				for _, ref := range refs {
					sent.Add(1)
					_ = s.write(bodies[ref[0].(string)]) // a failure shows as a descriptor that is not held
				}
			}
			return op == 5
		}
		author := testnet.NewAuthor(f)
		author.Key = publisher.host.Peerstore().PrivKey(publisher.host.ID())
		hashes, pages := b.Pages()
		version := publisher.hold(&tree.Tree{Head: author.Head(hashes), Pages: pages})

		publisher.link(keeper.Host)(version)
		time.Sleep(30 * time.Minute)
		must(f, holds(keeper, ids...)) // by prefetching
		var kept bool
		must(f, publisher.open(keeper.Host, map[int]any{1: 4, 5: onWire([]tree.Version{version})[0], 6: true}).receive(&kept))
		if !kept || int(sent.Load()) != len(bodies) {
			f.Errorf("kept: %v, after fetching %d descriptors of %d", kept, sent.Load(), len(bodies))
		}
		if _, err := keeper.Descriptor(f.Context(), node.Ref{ID: "invalid-0"}); !errors.Is(err, node.ErrBadDescriptor) {
			f.Errorf("asking for the invalid one: %v", err)
		}
	})
}

func TestAStrangerCanHandOnOnlyWhatAHeadListsAndTheNodeLacks(t *testing.T) {
	inFleet(t, 1, func(f *fleet) {
		stranger := newRelay(f, f.mock.Prepare(node.Config{}).Boot())
		var asked atomic.Int64
		stranger.intercept = func(op int, s frames) bool {
			if op == 5 && s.receive(new(any)) == nil {
				asked.Add(1)
				_ = s.write(testnet.Descriptor("kept", skill.API, skill.Public).JSON()) // a failure shows as a refusal
			}
			return op == 5
		}
		offer := func(v tree.Version) (taken bool) {
			must(f, stranger.open(f.live[0].Host, map[int]any{1: 4, 5: onWire([]tree.Version{v})[0], 6: true}).receive(&taken))
			return taken
		}
		if offer(testnet.NewAuthor(f).Tree("unseen").Head.Version) || offer(tree.Version{Publisher: f.live[0].Host.ID()}) {
			f.Error("it took a tree that nobody showed, or its own")
		}
		shown := stranger.hold(testnet.NewAuthor(f).Tree("kept"))
		for range 20 {
			if !offer(shown) {
				f.Fatal("it declined a signed tree")
			}
		}
		if asked.Load() != 1 {
			f.Errorf("it asked for descriptors %d times", asked.Load())
		}
	})
}
