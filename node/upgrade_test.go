package node_test

import (
	"archive/zip"
	"os"
	"testing"
	"time"

	mocknet "github.com/libp2p/go-libp2p/p2p/net/mock"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/store"
)

// testdata/format1.zip is the data folder of a node of the first version, which had
// joined one that served examples/skills. It must never be written again.
func TestAFolderOfFormat1OpensWhole(t *testing.T) {
	testkit.Slow(t)
	const (
		self      = "12D3KooWD2UCS3uq5DfftgGKXm3mG7Lco7ALKQh73cjjeqmiSHP6"
		publisher = "12D3KooWAF6EN8RjoqxidbaCarkqVVxA6ND3E8C9Xs1fLB2koULH"
	)
	archive, err := zip.OpenReader("testdata/format1.zip")
	must(t, err)
	defer archive.Close()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, archive))

	// On a mock network, since the port of the peer that it remembers may be anybody's now.
	key, err := store.Identity(store.IdentityPath(dir), false)
	must(t, err)
	network := mocknet.New()
	defer network.Close()
	h, err := network.AddPeer(key, ma.StringCast("/ip6/100::1/tcp/7471"))
	must(t, err)
	var then clock
	then.set(time.Until(time.Date(2026, 12, 31, 12, 0, 0, 0, time.UTC)))
	n := testnet.Start(t, node.Config{DataDir: dir, Host: h, Now: then.now})

	own := []string{"own.public", "own.private", "com.example.geocode-v1", "com.example.barcode-v3"}
	must(t, testnet.Lists(n, node.Query{Publisher: self, Private: true}, append(own, "own.leased")...))
	all, err := n.Find(node.Query{Private: true})
	if err != nil || all.Total != 13 || n.PeerID() != self {
		t.Fatalf("%s lists %d skills, %v", n.PeerID(), all.Total, err)
	}
	for s := range all.All() {
		if s.Link == (door.Of(n).HeldDescriptor(s) != nil) || s.Link != (s.DescriptorURL != "") {
			t.Errorf("%s has neither a descriptor nor a URL", s.ID)
		}
	}
	for token, want := range map[string]node.Grant{
		"6E2RJGKUQH4JYZVYTUF5AZ4U76":     {Private: true, Owner: true},
		"skn_rfurb3fykwkid6dmj762mb5cuc": {Private: true},
		"skn_nxcjmwnqiz5j7ys3hb3txt2s3a": {Private: true, PublishPrefix: "own."},
	} {
		if got, _ := n.Authenticate(token); got != want {
			t.Errorf("a token grants %+v, want %+v", got, want)
		}
	}
	testkit.Eventually(t, func() error { return testnet.HasProblem(n, "unreachable") })
	if problems := n.Problems(); len(problems) != 1 || problems[0].Subject != publisher {
		t.Errorf("it should only be calling the peer that it remembers: %v", problems)
	}

	then.set(time.Until(time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)))
	testkit.Eventually(t, func() error { return testnet.Lists(n, node.Query{Publisher: self, Private: true}, own...) })
}
