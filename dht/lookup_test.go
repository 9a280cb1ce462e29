package dht_test

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/ipfs/go-cid"
	"github.com/libp2p/go-libp2p"
	kad "github.com/libp2p/go-libp2p-kad-dht"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/multiformats/go-multihash"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// member is a Network with no node around it.
type member struct {
	host       host.Host
	replica    *replica.Replica
	network    *dht.Network
	onPresence func(peer.ID) // may be set before start
}

// noBlobs makes a member claim to keep descriptors, which these tests are not about.
type noBlobs struct{ dht.BlobStore }

func (noBlobs) Has(peer.ID, tree.Blob) bool { return true }

func (m *member) start(t *testing.T, light bool, now func() time.Time, seeds ...peer.AddrInfo) {
	keep := 0
	if light {
		keep = node.LightCacheEntryBytes
	}
	m.replica = replica.New(replica.Config{
		Self: m.host.ID(), Now: now, Keep: keep, Budget: replica.Budget{Publishers: 100, Skills: 1000, EntryBytes: 1 << 20},
		OnChange: func(c replica.Change) { m.network.Announce(c.Before, c.After) },
	})
	var err error
	m.network, err = dht.New(dht.Config{
		Host: m.host, Light: light, Replica: m.replica, Blobs: noBlobs{}, Seeds: seeds,
		OnContacts: func() {}, OnPresence: m.onPresence, Now: now, Logger: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	m.network.Start()
	if !light { // a light member only asks
		m.network.Join()
	}
	t.Cleanup(m.stop)
}

func (m *member) stop() {
	_ = m.network.Close()
	_ = m.host.Close()
}

func infoOf(t *testing.T, n *node.Node) peer.AddrInfo {
	info, err := peer.AddrInfoFromString(n.Addrs()[0])
	must(t, err)
	return *info
}

// The client uses nothing of ours but what docs/reference/protocol.md says.
func TestAStockClientFindsTheFullPublishers(t *testing.T) {
	testkit.Slow(t)
	var want []*node.Node
	for _, id := range testnet.IDs("skill", 25) {
		n := testnet.Start(t, node.Config{}, want[:min(1, len(want))]...)
		testnet.PublishIDs(t, n, id)
		want = append(want, n)
	}
	entry := infoOf(t, want[0])
	h, err := libp2p.New(libp2p.NoListenAddrs, libp2p.DisableMetrics())
	must(t, err)
	defer h.Close()
	client, err := kad.New(h, kad.Mode(kad.ModeClient), kad.ProtocolPrefix("/skillnode"))
	must(t, err)
	defer client.Close()
	must(t, h.Connect(t.Context(), entry))
	sum := sha256.Sum256([]byte("skillnode/v1/type/api"))
	hash, err := multihash.Encode(sum[:], multihash.SHA2_256)
	must(t, err)

	testkit.Eventually(t, func() error {
		found := map[string]bool{}
		for provider := range client.FindProvidersAsync(t.Context(), cid.NewCidV1(cid.Raw, hash), 0) {
			found[provider.ID.String()] = true
		}
		if slices.ContainsFunc(want, func(n *node.Node) bool { return !found[n.PeerID()] }) {
			return fmt.Errorf("found %d providers of %d", len(found), len(want))
		}
		return nil
	})
}
