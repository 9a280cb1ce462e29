package mcpserver_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// maxResultBytes is the documented 24 KiB of content, and room for what surrounds it.
const maxResultBytes = 26 << 10

func TestImpostorsAreNotReplicasOfTheOwner(t *testing.T) {
	const id = "localhost.translate-v1"
	reader := testnet.Start(t, node.Config{VerifyOrigins: new(true), AllowPrivateOrigins: true})
	owner := verifiable(t, reader)
	impostors := []*node.Node{testnet.Start(t, node.Config{}, reader), testnet.Start(t, node.Config{}, reader)}
	for _, n := range append(impostors, owner) {
		testnet.PublishIDs(t, n, id)
	}
	testkit.Eventually(t, func() error {
		return errors.Join(testnet.Lists(reader, listing.Query{}, id, id, id), testnet.Lists(reader, listing.Query{Verified: true}, id))
	})
	a := connect(t, reader)

	found := a.call("find_skills", args{"query": "translate"})
	if len(found.Skills) != 2 || found.Total != 3 || found.More {
		t.Fatalf("got %+v, want the owner and one set of copies", found)
	}
	if s, p := found.Skills[0], found.Skills[0].Publisher; s.Replicas != 1 || p.PeerID != owner.PeerID() || !p.Verified || !p.OwnsID || p.VerifiedOrigin != owner.PublicURL() {
		t.Errorf("first is %+v, want the owner alone", s)
	}
	if s := found.Skills[1]; s.Replicas != 2 || s.Publisher.Verified || s.Publisher.OwnsID {
		t.Errorf("second is %+v, want two unverified copies", s)
	}
	if one := a.call("find_skills", args{"limit": 1}); len(one.Skills) != 1 || !one.Skills[0].Publisher.OwnsID || !one.More {
		t.Errorf("with room for one, got %+v, want the owner and more", one)
	}

	if got := a.call("get_skill", args{"id": id}); got.Skill.Publisher.PeerID != owner.PeerID() || got.Skill.Replicas != 1 {
		t.Errorf("get_skill chose %+v, want the owner", got.Skill)
	}
	mentions(t, a.call("get_skill", args{"id": id, "publisher": impostors[0].PeerID()}).Notice, "belongs to "+owner.PublicURL())
}

func TestReplicasAreCountedPastTheFirstPage(t *testing.T) {
	var ids []string
	for i := range 80 {
		ids = append(ids, fmt.Sprintf("s%02d", i))
	}
	reader := testnet.Start(t, node.Config{})
	for range 5 {
		testnet.PublishIDs(t, testnet.Start(t, node.Config{}, reader), ids...)
	}
	testnet.PublishIDs(t, reader, "s00") // so that a page of 200 ends inside a set of replicas
	testnet.AwaitAll(t, []*node.Node{reader}, append(slices.Repeat(ids, 5), "s00")...)

	found := connect(t, reader).call("find_skills", args{"limit": 1000})
	if len(found.Skills) != 50 || found.Total != 401 || !found.More {
		t.Fatalf("got %d skills of %d, more %v; want 50 of 401 and more", len(found.Skills), found.Total, found.More)
	}
	for i, s := range found.Skills[1:] {
		if s.ID != ids[i+1] || s.Replicas != 5 {
			t.Errorf("got %s with %d replicas, want %s with 5", s.ID, s.Replicas, ids[i+1])
		}
	}
}

func TestFindFiltersAndStaysSmall(t *testing.T) {
	n := testnet.Start(t, node.Config{})
	for i := range 40 {
		d := testnet.Descriptor(fmt.Sprint("wordy-", i), skill.Task, skill.Public)
		d.Description = "Plain\n\ttext\u202e\U000E0041 " + strings.Repeat("語", 9000)
		testnet.Publish(t, n, d)
	}
	testnet.PublishIDs(t, n, "terse")
	a := connect(t, n)

	if got := a.call("find_skills", nil); len(got.Skills) != 10 || !got.Complete {
		t.Errorf("by default got %d skills, complete %v; want 10, true", len(got.Skills), got.Complete)
	}
	if got := a.call("find_skills", args{"type": "api"}); len(got.Skills) != 1 || got.More {
		t.Errorf("by type got %+v, want only terse", got)
	}
	if got := a.call("find_skills", args{"query": "zebra"}); got.Skills == nil || len(got.Skills) != 0 {
		t.Errorf("got %+v, want an empty list", got)
	}
	got := a.call("find_skills", args{"type": "task", "limit": 40})
	if got.size > maxResultBytes || len(got.Skills) < 10 || !got.More {
		t.Errorf("got %d skills in %d bytes, more %v", len(got.Skills), got.size, got.More)
	}
	if want := "Plain text " + strings.Repeat("語", 388) + "…"; got.Skills[0].Description != want {
		t.Errorf("description is %q, want %q", got.Skills[0].Description, want)
	}
	mentions(t, got.Notice, "third-party")
}

func TestBadArgumentsAreExplained(t *testing.T) {
	a := connect(t, testnet.Start(t, node.Config{}))
	mentions(t, a.refusal("find_skills", args{"type": "tool"}), "tool", "knowledge")
	mentions(t, a.refusal("find_skills", args{"limit": -1}), "1 to 50")
	mentions(t, a.refusal("find_skills", args{"query": strings.Repeat("x", 9000)}), "8 KiB")
	mentions(t, a.refusal("get_skill", nil), "id")
	mentions(t, a.refusal("get_skill", args{"id": ""}), "1 to 256 characters")
}

func TestAnIncompleteAnswerSaysSo(t *testing.T) {
	gone := testnet.Start(t, node.Config{})
	addr := gone.Addrs()[0]
	testnet.Close(t, gone)
	a := connect(t, testnet.Start(t, node.Config{Peers: []string{addr}}))

	got := a.call("find_skills", nil)
	if got.Complete {
		t.Error("a node that reached nobody says that it is complete")
	}
	mentions(t, got.Notice, "may be missing")
	mentions(t, a.refusal("get_skill", args{"id": "anything"}), "no skill has the id", "may be missing")
}
