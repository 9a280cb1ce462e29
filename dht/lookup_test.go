package dht_test

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ipfs/go-cid"
	"github.com/libp2p/go-libp2p"
	kad "github.com/libp2p/go-libp2p-kad-dht"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/multiformats/go-multihash"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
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
	author     *testnet.Author
	replica    *replica.Replica
	network    *dht.Network
	onPresence func(peer.ID) // may be set before start
}

// noBlobs makes a member claim to keep descriptors, which these tests are not about.
type noBlobs struct{ dht.BlobStore }

func (noBlobs) Has(peer.ID, tree.Blob) bool { return true }

// newMember starts one on loopback that takes part in Kademlia, with sync switched off.
func newMember(t *testing.T, listens bool, seeds ...peer.AddrInfo) *member {
	m := &member{author: testnet.NewAuthor(t)}
	hostConfig := dht.HostConfig{Key: m.author.Key}
	if listens {
		hostConfig.Listen = []ma.Multiaddr{ma.StringCast(testnet.Loopback)}
	}
	var err error
	m.host, err = dht.NewHost(hostConfig)
	must(t, err)
	m.start(t, false, time.Now, seeds...)
	return m
}

func (m *member) start(t *testing.T, light bool, now func() time.Time, seeds ...peer.AddrInfo) {
	m.replica = replica.New(replica.Config{
		Self: m.host.ID(), Now: now, Budget: replica.Budget{Publishers: 100, Skills: 1000, EntryBytes: 1 << 20},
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

func (m *member) info() peer.AddrInfo { return *host.InfoFromHost(m.host) }

func (m *member) addr() string { return fmt.Sprintf("%s/p2p/%s", m.host.Addrs()[0], m.host.ID()) }

func (m *member) holds(publisher *node.Node, skills int) error {
	id, err := peer.Decode(publisher.PeerID())
	if t := m.replica.Tree(id); err == nil && (t == nil || t.Size.Skills != skills) {
		return fmt.Errorf("it holds %+v", t)
	}
	return err
}

func (m *member) lookUp(t *testing.T, want ...string) error {
	client := testnet.Start(t, node.Config{Client: true, Peers: []string{m.addr()}})
	defer testnet.Close(t, client)
	if err := client.Lookup(t.Context(), skill.API); err != nil {
		return err
	}
	return testnet.Lists(client, node.Query{}, want...)
}

func TestLookupByTypeKeyAlone(t *testing.T) {
	const publishers, stopped, undiallable = 50, 10, 10
	ids := testnet.IDs("skill", publishers)
	members := []*member{newMember(t, true)}
	for i := 1; i < publishers; i++ {
		members = append(members, newMember(t, i < publishers-undiallable, members[0].info()))
	}
	for i, m := range members {
		m.replica.SetOwn(m.author.Tree(ids[i]))
	}
	testkit.Eventually(t, func() error {
		for _, m := range members {
			holders := slices.DeleteFunc(slices.Clone(members), func(h *member) bool { return h == m || h.replica.Tree(m.host.ID()) == nil })
			if len(holders) < 8 {
				return fmt.Errorf("a tree has %d holders", len(holders))
			}
		}
		return members[0].lookUp(t, ids...)
	})
	t.Run("a stock client finds the publishers", func(t *testing.T) {
		testStockClient(t, members[0].info(), members[:publishers-undiallable])
	})

	for _, m := range members[1 : 1+stopped] {
		m.stop()
	}
	must(t, members[0].lookUp(t, ids...))

	withdrawer := members[publishers-1]
	withdrawer.replica.SetOwn(withdrawer.author.Tree())
	testkit.Eventually(t, func() error { return members[0].lookUp(t, ids[:publishers-1]...) })
}

// testStockClient uses nothing of ours but what docs/protocol.md says.
func testStockClient(t *testing.T, entry peer.AddrInfo, want []*member) {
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
		found := map[peer.ID]bool{}
		for provider := range client.FindProvidersAsync(t.Context(), cid.NewCidV1(cid.Raw, hash), 0) {
			found[provider.ID] = true
		}
		if slices.ContainsFunc(want, func(m *member) bool { return !found[m.host.ID()] }) {
			return fmt.Errorf("found %d providers of %d", len(found), len(want))
		}
		return nil
	})
}

func TestAWithdrawalAtARestartReachesTheHolders(t *testing.T) {
	holder := newMember(t, true)
	dir := t.TempDir()
	file := filepath.Join(dir, "skill.json")
	must(t, os.WriteFile(file, testnet.Descriptor("gone", skill.API, skill.Public).JSON(), 0o600))
	cfg := node.Config{DataDir: t.TempDir(), SkillsDir: dir, Peers: []string{holder.addr()}}
	publisher := testnet.Start(t, cfg)
	testkit.Eventually(t, func() error { return holder.holds(publisher, 1) })
	testnet.Close(t, publisher)

	must(t, os.Remove(file))
	publisher = testnet.Start(t, cfg)
	testkit.Eventually(t, func() error { return holder.holds(publisher, 0) })
}

func TestLookupDialsProvidersThatNoHolderCovers(t *testing.T) {
	// Its only peer takes the provider record, and is not told of the tree.
	holder := newMember(t, true)
	author := testnet.NewAuthor(t)
	h, err := dht.NewHost(dht.HostConfig{Key: author.Key, Listen: []ma.Multiaddr{ma.StringCast(testnet.Loopback)}})
	must(t, err)
	defer h.Close()
	newRelay(t, h).hold(author.Tree("only-here"))
	provider, err := kad.New(h, kad.Mode(kad.ModeClient), kad.ProtocolPrefix("/skillnode"))
	must(t, err)
	defer provider.Close()
	must(t, h.Connect(t.Context(), holder.info()))
	testkit.Eventually(t, func() error { return provider.Provide(t.Context(), dht.TypeKey(skill.API), true) })

	testkit.Eventually(t, func() error { return holder.lookUp(t, "only-here") })
	if holder.replica.Tree(h.ID()) != nil {
		t.Error("the holder had the tree after all")
	}
}
