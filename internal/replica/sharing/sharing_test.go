package sharing_test

import (
	"slices"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/replica/sharing"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/skill"
)

// inbox is an Inbox, the catalog that it reports to, and whom it has hung up on.
type inbox struct {
	*sharing.Inbox
	t       *testing.T
	catalog *catalog.Catalog
	hungUp  []peer.ID
}

func newInbox(t *testing.T) *inbox {
	c := catalog.New()
	return &inbox{Inbox: sharing.NewInbox(c.Apply, func(peer.ID) (string, bool) { return "", true }, time.Now), t: t, catalog: c}
}

func (in *inbox) open(from peer.ID) dht.Share {
	share := in.Open(from, func() { in.hungUp = append(in.hungUp, from) })
	if share != nil && share.Renew(dht.Sharer{Name: "Sharer", TTL: time.Hour}) != nil {
		in.t.Fatal("a new share is over")
	}
	return share
}

func (in *inbox) put(share dht.Share, id string, descriptorSize int) {
	in.t.Helper()
	r := testnet.Record(id)
	r.Access, r.DescriptorSize = skill.Private, descriptorSize
	if err := share.Put(tree.Skill{Record: r, Descriptor: []byte(id)}); err != nil {
		in.t.Fatal(err)
	}
}

func (in *inbox) want(ids ...string) {
	in.t.Helper()
	found, err := in.catalog.Find(listing.Query{Private: true})
	var got []string
	for s := range found.All() {
		got = append(got, s.ID)
	}
	if err != nil || !slices.Equal(got, ids) || in.catalog.Revision(listing.Publishers, false) != 0 {
		in.t.Fatalf("the catalog has %q, want %q and an untouched public view; %v", got, ids, err)
	}
}

func TestSharedSkillsLastAsLongAsTheirShare(t *testing.T) {
	in := newInbox(t)
	share := in.open("a")
	in.put(share, "kept", 1)
	in.put(share, "removed", 1)
	share.Remove("removed")
	in.want("kept")
	if got := in.Blob("a", "kept", tree.DescriptorBlob); string(got) != "kept" || in.Blob("b", "kept", tree.DescriptorBlob) != nil {
		t.Errorf("the descriptor is %q, or another peer has it", got)
	}
	share.Close()
	in.want()
}

func TestARestartedSharerReplacesItsOldShare(t *testing.T) {
	in := newInbox(t)
	old := in.open("a")
	in.put(old, "old", 1)
	in.put(in.open("a"), "new", 1)
	if old.Put(tree.Skill{Record: testnet.Record("late")}) == nil {
		t.Error("the old share still takes skills")
	}
	old.Close()
	in.want("new")
}

func TestTheLargestShareGivesWay(t *testing.T) {
	in := newInbox(t)
	in.put(in.open("small"), "small", 1)
	in.put(in.open("large"), "large", tree.MaxBlobBytes-1)
	in.put(in.open("late"), "late", 1)
	in.want("late", "small")
	if !slices.Equal(in.hungUp, []peer.ID{"large"}) {
		t.Errorf("hung up on %q", in.hungUp)
	}
}

func TestOnlyAnEmptyShareLosesItsPlace(t *testing.T) {
	in := newInbox(t)
	in.open("empty")
	for _, id := range testnet.IDs("sharer", 128) {
		in.put(in.open(peer.ID(id)), id, 1)
	}
	if in.open("one too many") != nil || !slices.Equal(in.hungUp, []peer.ID{"empty"}) {
		t.Errorf("there was room, or it hung up on %q", in.hungUp)
	}
}

func TestAnOutboxFollowsChangesAndItsPeersRestart(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		receiver := mock.Add(node.Config{})
		sharer := mock.Add(node.Config{ShareWith: []string{receiver.ID()}}, receiver)
		await := func(ids ...string) {
			t.Helper()
			testkit.Eventually(t, func() error { return testnet.Lists(receiver.Node, node.Query{Private: true}, ids...) })
		}
		testnet.Publish(t, sharer.Node, testnet.Descriptor("a", skill.API, skill.Private), testnet.Descriptor("b", skill.API, skill.Private))
		await("a", "b")

		receiver.Stop()
		testkit.Eventually(t, func() error { return testnet.HasProblem(sharer.Node, problem.Share) })
		if err := sharer.Withdraw("a"); err != nil {
			t.Fatal(err)
		}
		receiver.Start()
		await("b")
		if testnet.HasProblem(sharer.Node, problem.Share) == nil {
			t.Error("the problem outlives its cause")
		}
		if err := sharer.Withdraw("b"); err != nil {
			t.Fatal(err)
		}
		await()
	})
}
