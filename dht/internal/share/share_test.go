package share_test

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/share"
	"github.com/skillnode/skillnode/dht/internal/testpeer"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

// inbox is a receiver of one share.
type inbox struct {
	refuses bool
	mu      sync.Mutex
	skills  map[string]tree.Skill
}

func (in *inbox) Open(peer.ID, func()) share.Share {
	if in.refuses {
		return nil
	}
	return in
}

func (*inbox) Renew(share.Sharer) error { return nil }
func (in *inbox) Remove(id string)      { in.change(func() { delete(in.skills, id) }) }
func (in *inbox) Close()                { in.change(func() { clear(in.skills) }) }

func (in *inbox) Put(s tree.Skill) error {
	in.change(func() { in.skills[s.Record.ID] = s })
	return nil
}

func (in *inbox) change(do func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	do()
}

// pair is a peer that shares with another.
type pair struct {
	*testpeer.Net
	receiver *testpeer.Peer
	inbox    *inbox
	stream   *share.Stream
}

func open(net *testpeer.Net, accepted bool) (*pair, error) {
	p := &pair{Net: net, receiver: net.Add(), inbox: &inbox{refuses: !accepted, skills: map[string]tree.Skill{}}}
	receiving := &share.Service{Transport: p.receiver.Transport, Receiver: p.inbox}
	p.receiver.Transport.Serve(func(s *wire.Stream, _ *wire.Request) error { return receiving.Serve(s) })
	sender := net.Add(p.receiver).Transport
	sending := &share.Service{Transport: sender, Connect: sender.DialWithBackoff}
	var err error
	if p.stream, err = sending.Open(net.Context(), p.receiver.Self); err != nil {
		return nil, err
	}
	net.Cleanup(p.stream.Close)
	return p, p.stream.Renew(share.Sharer{TTL: time.Hour})
}

func whileSharing(t *testing.T, test func(*pair)) {
	testpeer.Run(t, func(net *testpeer.Net) {
		p, err := open(net, true)
		testkit.Must(net, err)
		test(p)
	})
}

func (p *pair) put(skills ...tree.Skill) { testkit.Must(p, p.stream.Send(nil, skills)) }

func (p *pair) want(ids ...string) {
	p.Helper()
	synctest.Wait()
	p.inbox.change(func() { testkit.WantEqual(p, "held", slices.Sorted(maps.Keys(p.inbox.skills)), ids) })
}

// withDescriptor returns a skill whose record names that descriptor.
func withDescriptor(id string, access skill.Access, descriptor []byte) tree.Skill {
	r := testnet.Record(id)
	r.Access = access
	r.Descriptor = tree.Sum(descriptor)
	r.DescriptorSize = len(descriptor)
	return tree.Skill{Record: r, Descriptor: descriptor}
}

func valid(id string, access skill.Access) tree.Skill {
	return withDescriptor(id, access, testnet.Descriptor(id, skill.API, access).JSON())
}

func TestSkillsLastUntilTheyAreRemovedOrTheStreamEnds(t *testing.T) {
	whileSharing(t, func(p *pair) {
		p.put(valid("a", skill.Private), valid("b", skill.Private))
		p.want("a", "b")
		testkit.Must(p, p.stream.Send([]string{"a"}, nil))
		p.want("b")
		p.stream.Close()
		p.want()
	})
}

func TestAShareThatIsNotRenewedEnds(t *testing.T) {
	whileSharing(t, func(p *pair) {
		began := time.Now()
		p.put(valid("a", skill.Private))
		<-p.stream.Broken()
		testkit.WantEqual(p, "its life", time.Since(began), time.Hour)
		p.want()
	})
}

func TestAPublisherThatIsNotAcceptedIsDeclined(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		if _, err := open(net, false); !errors.Is(err, wire.ErrDeclined) {
			net.Errorf("got %v", err)
		}
	})
}

func TestASkillThatOnlyAnotherReleaseTakesIsPassedOver(t *testing.T) {
	replaced, laterType := valid("replaced", skill.Private), valid("replaced", skill.Private)
	laterType.Record.CapabilityType = "sensor"
	invalid := withDescriptor("replaced", skill.Private, bytes.Replace(replaced.Descriptor, []byte(`"application/json"`), []byte("7"), 1))
	for _, replacement := range []tree.Skill{invalid, laterType} {
		whileSharing(t, func(p *pair) {
			p.put(replaced)
			p.want("replaced")
			p.put(replacement, valid("next", skill.Private))
			p.want("next")
			testkit.WantEqual(p, "offences", p.receiver.Transport.Offences(), 0)
		})
	}
}

func TestSharingAWrongHashOrAPublicRecordIsAnOffence(t *testing.T) {
	wrongHash := valid("shared", skill.Private)
	wrongHash.Descriptor = append(wrongHash.Descriptor, ' ')
	for _, shared := range []tree.Skill{wrongHash, valid("shared", skill.Public)} {
		whileSharing(t, func(p *pair) {
			p.put(shared)
			p.want()
			testkit.WantEqual(p, "offences", p.receiver.Transport.Offences(), 1)
		})
	}
}
