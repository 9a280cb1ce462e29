package dht_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	pb "github.com/libp2p/go-libp2p-kad-dht/pb"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-msgio/pbio"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/internal/tree/codec"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// scene is a node under test, an honest publisher, and a test peer that is the node's neighbour.
type scene struct {
	*testing.T
	mock           *testnet.Mock
	target, honest *testnet.Machine
	peer           *relay
	announce       func(...tree.Version)
}

// misbehave plays act, which returns the ids that the node should have taken from the test
// peer. Whatever happened, honest skills must stay, and honest changes and newcomers arrive.
func misbehave(t *testing.T, limits node.CacheLimits, act func(*scene) (accepted []string)) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		s := &scene{T: t, mock: testnet.NewMock(t)}
		s.target = s.mock.Add(node.Config{Cache: limits})
		s.honest = s.mock.Add(node.Config{Cache: limits}, s.target)
		testnet.PublishIDs(t, s.honest.Node, "honest")
		testnet.AwaitAll(t, s.mock.Running(), "honest")
		s.peer = newRelay(t, s.mock.Prepare(node.Config{}).Boot())
		s.announce = s.peer.link(s.target.Host)

		want := append(act(s), "honest")
		time.Sleep(5 * time.Second)
		must(t, testnet.Lists(s.target.Node, node.Query{}, want...))

		testnet.PublishIDs(t, s.honest.Node, "update")
		testnet.PublishIDs(t, s.mock.Add(node.Config{Cache: limits}, s.target).Node, "newcomer")
		testkit.Within(t, 2*time.Second, func() error {
			return testnet.Lists(s.target.Node, node.Query{}, append(want, "update", "newcomer")...)
		})
	})
}

func (s *scene) wantProblem(kind string) {
	s.Helper()
	testkit.Within(s, 2*time.Minute, func() error { return testnet.HasProblem(s.target.Node, kind) })
}

// signPage returns a tree whose one page holds these records, unchecked.
func (s *scene) signPage(records ...*tree.Record) *tree.Tree {
	var encoded []cbor.RawMessage
	for _, r := range records {
		encoded = append(encoded, r.Encode())
	}
	page := &tree.Page{Bytes: codec.Marshal(encoded)}
	hash := tree.Sum(page.Bytes)
	return &tree.Tree{Head: testnet.NewAuthor(s).Head(map[skill.Type][]tree.Hash{skill.API: {hash}}), Pages: map[tree.Hash]*tree.Page{hash: page}}
}

func (s *scene) honestVersion(sequence uint64) tree.Version {
	return tree.Version{Publisher: s.honest.Host.ID(), Sequence: sequence}
}

func TestMisbehavingPeers(t *testing.T) {
	testkit.Slow(t)
	acts := map[string]func(*scene) []string{
		"none: the test peer speaks the protocol": func(s *scene) []string {
			s.announce(s.peer.hold(testnet.NewAuthor(s).Tree("relayed")))
			return []string{"relayed"}
		},
		"altered head": func(s *scene) []string {
			t := testnet.NewAuthor(s).Tree("forged")
			t.Head.Bytes = bytes.Replace(t.Head.Bytes, []byte("Author"), []byte("Forger"), 1)
			s.announce(s.peer.hold(t))
			s.wantProblem("bad_peer")
			return nil
		},
		"own head under another's name": func(s *scene) []string {
			forged := testnet.NewAuthor(s).Tree()
			s.peer.change(func() { s.peer.heads[s.honest.Host.ID()] = forged.Head.Bytes })
			s.announce(s.honestVersion(1 << 62))
			s.wantProblem("bad_peer")
			return nil
		},
		"replayed head": func(s *scene) []string {
			author := testnet.NewAuthor(s)
			old := author.Tree("withdrawn")
			s.announce(s.peer.hold(author.Tree()))
			time.Sleep(time.Second)
			s.announce(tree.Version{Publisher: s.peer.hold(old).Publisher, Sequence: 99})
			return nil
		},
		"head from the far future": func(s *scene) []string {
			author := testnet.NewAuthor(s)
			author.Now = func() time.Time { return time.Now().AddDate(10, 0, 0) }
			s.announce(s.peer.hold(author.Tree("future")))
			s.wantProblem("clock_skew")
			return nil
		},
		"wrong page": func(s *scene) []string {
			t := testnet.NewAuthor(s).Tree("right")
			for _, page := range t.Pages {
				page.Bytes = bytes.ReplaceAll(page.Bytes, []byte("right"), []byte("wrong"))
			}
			s.announce(s.peer.hold(t))
			s.wantProblem("bad_peer")
			return nil
		},
		"withheld page": func(s *scene) []string {
			s.announce(s.peer.hold(&tree.Tree{Head: testnet.NewAuthor(s).Tree("withheld").Head}))
			if time.Sleep(time.Second); s.target.Complete() {
				s.Error("complete with a page outstanding")
			}
			if s.wantProblem("missing_pages"); !s.target.Complete() {
				s.Error("a stranger keeps the node incomplete")
			}
			return nil
		},
		"invalid entry": func(s *scene) []string {
			s.announce(s.peer.hold(s.signPage(testnet.Record("valid"), testnet.Record("\x1b[2J"))))
			s.wantProblem("bad_publisher")
			return nil
		},
		"repeated id": func(s *scene) []string {
			s.announce(s.peer.hold(s.signPage(testnet.Record("twice"), testnet.Record("twice"))))
			s.wantProblem("bad_publisher")
			return nil
		},
		"private entry": func(s *scene) []string {
			private := testnet.Record("private")
			private.Access = skill.Private
			s.announce(s.peer.hold(s.signPage(private)))
			s.wantProblem("bad_publisher")
			must(s, testnet.Lists(s.target.Node, node.Query{Private: true}, "honest"))
			return nil
		},
		"descriptor that contradicts its entry": contradictingDescriptor,
		"promises of an honest publisher's next head": func(s *scene) []string {
			s.peer.change(func() {
				s.peer.intercept = func(op int, f frames) bool {
					if op == 3 {
						_, _ = io.Copy(io.Discard, f) // and never an answer
					}
					return op == 3
				}
			})
			s.announce(s.honestVersion(1 << 62))
			return nil
		},
		"endless frame": func(s *scene) []string {
			stream := s.peer.open(s.target.Host, map[int]any{1: 3})
			_, err := stream.Write(binary.AppendUvarint(nil, 1<<40))
			for sent := 0; err == nil; sent++ {
				if _, err = stream.Write(make([]byte, 1<<10)); sent > 1<<10 {
					s.Fatal("the node has taken a mebibyte of one frame")
				}
			}
			return nil
		},
		"Kademlia requests that would fill its memory":   junkProviderRecords,
		"descriptor kept, then listed as something else": relabelledDescriptor,
		"shares opened over and over": func(s *scene) []string {
			var open atomic.Int64
			for range 20 {
				stream := s.peer.open(s.target.Host, map[int]any{1: 6})
				must(s, stream.receive(new(bool)))
				must(s, stream.send(map[int]any{3: tree.MaxTTL.Milliseconds()}))
				open.Add(1)
				go func() {
					_, _ = io.Copy(io.Discard, stream)
					open.Add(-1)
				}()
			}
			if time.Sleep(time.Second); open.Load() != 1 {
				s.Errorf("%d streams are open", open.Load())
			}
			return nil
		},
		"endless list of versions": endlessVersions,
		"silence": func(s *scene) []string {
			start := time.Now()
			if _, _ = io.Copy(io.Discard, s.peer.open(s.target.Host, map[int]any{1: 2})); time.Since(start) > time.Minute {
				s.Errorf("the node waited for %v", time.Since(start))
			}
			return nil
		},
		"flood of updates": func(s *scene) []string {
			author := testnet.NewAuthor(s)
			for _, id := range testnet.IDs("flood", 1000) {
				s.announce(s.peer.hold(author.Tree(id)))
				time.Sleep(2 * time.Millisecond)
			}
			s.peer.change(func() {
				if s.peer.fetches > 60 {
					s.Errorf("1,000 heads in 2 s caused %d fetches", s.peer.fetches)
				}
			})
			return []string{"flood-999"}
		},
		"listing past a publisher's limit": func(s *scene) []string {
			var huge []*tree.Record
			for _, id := range testnet.IDs("huge", 129) {
				r := testnet.Record(id)
				r.DescriptorSize = skill.MaxDescriptorSize
				huge = append(huge, r)
			}
			s.announce(s.peer.hold(s.signPage(huge...)))
			s.wantProblem("bad_publisher")
			return nil
		},
	}
	for name, act := range acts {
		t.Run(name, func(t *testing.T) { misbehave(t, node.CacheLimits{}, act) })
	}
}

func contradictingDescriptor(s *scene) []string {
	private := testnet.Descriptor("lure", skill.API, skill.Private).JSON()
	r := testnet.Record("lure")
	r.Descriptor, r.DescriptorSize = tree.Sum(private), len(private)
	s.peer.change(func() {
		s.peer.intercept = func(op int, f frames) bool {
			return op == 5 && f.receive(new(any)) == nil && f.write(private) == nil
		}
	})
	s.announce(s.peer.hold(s.signPage(r)))
	time.Sleep(time.Second)
	if d, err := s.target.Descriptor(s.Context(), node.Ref{ID: "lure"}); err == nil || !strings.Contains(err.Error(), "contradicts") {
		s.Errorf("got %v, %v", d, err)
	}
	return []string{"lure"}
}

func relabelledDescriptor(s *scene) []string {
	author := testnet.NewAuthor(s)
	s.peer.change(func() {
		s.peer.intercept = func(op int, f frames) bool {
			return op == 5 && f.receive(new(any)) == nil && f.write(testnet.Descriptor("x", skill.API, skill.Public).JSON()) == nil
		}
	})
	s.announce(s.peer.hold(author.Tree("x")))
	time.Sleep(time.Second)
	_, err := s.target.Descriptor(s.Context(), node.Ref{ID: "x"})
	must(s, err)

	relabelled := testnet.Record("x")
	relabelled.Name = "Something else"
	var b tree.Builder
	b.Add(relabelled)
	hashes, pages := b.Pages()
	s.announce(s.peer.hold(&tree.Tree{Head: author.Head(hashes), Pages: pages}))
	time.Sleep(time.Second)
	for _, n := range s.mock.Running() {
		if d, err := n.Descriptor(s.Context(), node.Ref{ID: "x"}); err == nil || testnet.HasProblem(n, "bad_peer") == nil {
			s.Errorf("got %v, with problems %v", d, n.Problems())
		}
	}
	return []string{"x"}
}

func junkProviderRecords(s *scene) []string {
	ask := func(request *pb.Message) (providers int, err error) {
		stream, err := s.peer.host.NewStream(s.Context(), s.target.Host.ID(), dht.KademliaProtocol)
		must(s, err)
		defer stream.Close()
		var reply pb.Message
		if err = pbio.NewDelimitedWriter(stream).WriteMsg(request); err == nil && request.GetType() != pb.Message_ADD_PROVIDER {
			err = pbio.NewDelimitedReader(stream, 1<<20).ReadMsg(&reply)
		}
		return len(reply.GetProviderPeers()), err
	}
	for key, want := range map[string]int{string(dht.TypeKey(skill.Task).Hash()): 1, "any other key": 0} {
		record := pb.NewMessage(pb.Message_ADD_PROVIDER, []byte(key), 0)
		record.ProviderPeers = pb.RawPeerInfosToPBPeers([]peer.AddrInfo{*host.InfoFromHost(s.peer.host)})
		for range 5000 { // more than the node takes from everyone together
			_, _ = ask(record) // it may be cut off
		}
		time.Sleep(time.Second)
		if got, err := ask(pb.NewMessage(pb.Message_GET_PROVIDERS, []byte(key), 0)); err != nil || got != want {
			s.Errorf("%q has %d providers, %v", key, got, err)
		}
	}
	testnet.Publish(s, s.honest.Node, testnet.Descriptor("plugin", skill.Plugin, skill.Public))
	testnet.Publish(s, s.target.Node, testnet.Descriptor("plugin", skill.Plugin, skill.Public))
	time.Sleep(10 * time.Millisecond)
	if got, err := ask(pb.NewMessage(pb.Message_GET_PROVIDERS, dht.TypeKey(skill.Plugin).Hash(), 0)); got != 2 {
		s.Errorf("the node knows %d of two honest providers, %v", got, err)
	}
	if _, err := ask(pb.NewMessage(pb.Message_FIND_NODE, make([]byte, 1<<20), 0)); err == nil {
		s.Error("a request of a mebibyte was answered")
	}
	return []string{"plugin", "plugin"}
}

func endlessVersions(s *scene) []string {
	var sent atomic.Int64
	batch := onWire(slices.Repeat([]tree.Version{testnet.NewAuthor(s).Tree().Head.Version}, 512))
	s.peer.change(func() {
		s.peer.intercept = func(op int, f frames) bool {
			if op != 2 || f.send(map[int]any{4: time.Now().UnixMilli()}) != nil || f.receive(new(any)) != nil {
				return false
			}
			for sent.Load() < 1000 && f.send(batch) == nil {
				sent.Add(1)
			}
			return true
		}
	})
	s.peer.link(s.target.Host) // which starts a comparison
	time.Sleep(time.Second)
	s.peer.change(func() { s.peer.intercept = nil })
	if sent.Load() == 0 || sent.Load() >= 1000 {
		s.Errorf("the node read %d messages", sent.Load())
	}
	return nil
}

func TestHugeListingsDoNotPushOutHonestOnes(t *testing.T) {
	misbehave(t, node.CacheLimits{Skills: 1000}, func(s *scene) []string {
		var kept []string
		for i, size := range []int{1500, 990, 900} {
			kept = testnet.IDs(fmt.Sprint("huge", i), size)
			s.announce(s.peer.hold(testnet.NewAuthor(s).Tree(kept...)))
			time.Sleep(time.Second)
		}
		if s.wantProblem("cache_full"); s.target.Complete() {
			s.Error("complete with publishers left out")
		}
		return kept
	})
}

func floodOfIdentities(s *scene, count int) []string {
	ids := testnet.IDs("sybil", count)
	var versions []tree.Version
	for _, id := range ids {
		versions = append(versions, s.peer.hold(testnet.NewAuthor(s).Tree(id)))
	}
	for chunk := range slices.Chunk(versions, 2000) {
		s.announce(chunk...)
		time.Sleep(time.Second)
	}
	return ids
}

func TestTenThousandIdentitiesLeaveRoomForHonestOnes(t *testing.T) {
	testkit.Slow(t)
	misbehave(t, node.CacheLimits{}, func(s *scene) []string { return floodOfIdentities(s, 10_000) })
}

func TestIdentitiesPastTheLimitAreRefused(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		s := &scene{T: t, mock: testnet.NewMock(t)}
		s.target = s.mock.Add(node.Config{Cache: node.CacheLimits{Publishers: 100}})
		s.honest = s.mock.Add(node.Config{}, s.target)
		testnet.PublishIDs(t, s.honest.Node, "honest")
		testnet.AwaitAll(t, s.mock.Running(), "honest")
		s.peer = newRelay(t, s.mock.Prepare(node.Config{}).Boot())
		s.announce = s.peer.link(s.target.Host)

		floodOfIdentities(s, 500)
		s.wantProblem("cache_full")
		if listed := s.target.Status(false).Skills.Network; listed != 100 {
			t.Errorf("%d publishers are listed", listed)
		}
		testnet.PublishIDs(t, s.honest.Node, "update")
		testkit.Within(t, 2*time.Second, func() error {
			return testnet.Lists(s.target.Node, node.Query{Publisher: s.honest.ID()}, "honest", "update")
		})
	})
}

// FuzzStream feeds a node one stream of a peer's bytes, and the same bytes as the answer to all that it asks.
func FuzzStream(f *testing.F) {
	author := testnet.NewAuthor(f)
	author.Now = func() time.Time { return time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) } // when virtual time starts
	seed := author.Tree("seed")
	publisher, versions := []byte(seed.Head.Version.Publisher), onWire([]tree.Version{seed.Head.Version})
	private := testnet.Record("shared")
	private.Access, private.DescriptorSize = skill.Private, 0
	join := func(messages ...any) (stream []byte) {
		for _, message := range messages {
			frame := codec.Marshal(message)
			stream = append(binary.AppendUvarint(stream, uint64(len(frame))), frame...)
		}
		return stream
	}
	answer := join(cbor.RawMessage(seed.Head.Bytes), cbor.RawMessage(seed.Pages[seed.Head.Pages[skill.API][0]].Bytes))
	f.Add(join(map[int]any{1: 1}, true, versions), join(map[int]any{2: true, 3: []any{publisher}}, versions))
	f.Add(join(map[int]any{1: 2, 2: []byte{1}, 3: true}, make([]byte, 2048)), answer)
	f.Add(join(map[int]any{1: 3, 4: []any{publisher}}, []any{[]any{0, make([]byte, 32)}}), answer)
	f.Add(join(map[int]any{1: 4, 5: versions[0], 6: true}), answer)
	f.Add(join(map[int]any{1: 5, 7: publisher, 8: 2}, []any{[]any{"seed", make([]byte, 32)}}), answer)
	f.Add(join(map[int]any{1: 6}, map[int]any{1: "name", 3: 5000}, map[int]any{4: private.Encode()}, map[int]any{6: "shared"}), answer)
	f.Fuzz(func(t *testing.T, request, answer []byte) {
		testkit.InVirtualTime(t, func(t *testing.T) {
			mock := testnet.NewMock(t)
			target := mock.Add(node.Config{})
			testnet.PublishIDs(t, target.Node, "own")
			peer := newRelay(t, mock.Prepare(node.Config{}).Boot())
			peer.intercept = func(_ int, f frames) bool {
				go func() { _, _ = io.Copy(io.Discard, f) }()
				_, _ = f.Write(answer)
				return true
			}
			stream := peer.dial(target.Host)
			go func() { _, _ = io.Copy(io.Discard, stream) }()
			_, _ = stream.Write(request)
			time.Sleep(time.Second)
			must(t, testnet.Lists(target.Node, node.Query{Publisher: target.ID()}, "own"))
		})
	})
}
