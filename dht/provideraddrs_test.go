package dht_test

import (
	"testing"
	"time"

	pb "github.com/libp2p/go-libp2p-kad-dht/pb"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-msgio/pbio"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// sendKademlia sends one message, and reads the answer into reply unless that is nil.
func sendKademlia(t *testing.T, from, to host.Host, request, reply *pb.Message) {
	must(t, from.Connect(t.Context(), *host.InfoFromHost(to)))
	stream, err := from.NewStream(t.Context(), to.ID(), dht.KademliaProtocol)
	must(t, err)
	defer stream.Close()
	must(t, pbio.NewDelimitedWriter(stream).WriteMsg(request))
	if reply != nil {
		must(t, pbio.NewDelimitedReader(stream, 1<<20).ReadMsg(reply))
	}
	time.Sleep(time.Millisecond) // in virtual time, until the other side is idle
}

func leaveProviderRecord(t *testing.T, provider, with host.Host) {
	record := pb.NewMessage(pb.Message_ADD_PROVIDER, dht.TypeKey(skill.API).Hash(), 0)
	record.ProviderPeers = pb.RawPeerInfosToPBPeers([]peer.AddrInfo{*host.InfoFromHost(provider)})
	sendKademlia(t, provider, with, record, nil)
}

// Every node on a Mock runs on a host that is not its own, as an embedder's does.
func TestAProvidersAddressesLastAsLongAsItsRecord(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		holder, provider, asker := mock.Add(node.Config{}).Host, mock.Prepare(node.Config{}), mock.Prepare(node.Config{}).Boot()
		id := provider.Boot().ID()
		leaveProviderRecord(t, provider.Host, holder)
		provider.Stop()
		told := func() (inRecord, onItsOwn int) {
			var providers, peers pb.Message
			sendKademlia(t, asker, holder, pb.NewMessage(pb.Message_GET_PROVIDERS, dht.TypeKey(skill.API).Hash(), 0), &providers)
			sendKademlia(t, asker, holder, pb.NewMessage(pb.Message_FIND_NODE, []byte(id), 0), &peers)
			for _, p := range providers.GetProviderPeers() {
				inRecord += len(p.GetAddrs())
			}
			return inRecord, len(peers.GetCloserPeers())
		}

		time.Sleep(119 * time.Minute)
		if inRecord, _ := told(); inRecord != 1 {
			t.Errorf("a live record has %d addresses", inRecord)
		}
		time.Sleep(2 * time.Minute)
		if inRecord, onItsOwn := told(); inRecord+onItsOwn != 0 {
			t.Errorf("after the record's end there are %d addresses in it, and %d beside it", inRecord, onItsOwn)
		}
	})
}

func TestTheAddressesOfPeersThatLeftAreFreed(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		seed := mock.Add(node.Config{})
		for range 3 {
			visitor := mock.Add(node.Config{}, seed)
			time.Sleep(time.Minute)
			mock.Remove(visitor)
		}
		time.Sleep(3 * time.Hour)
		if held := seed.Host.Peerstore().PeersWithAddrs(); len(held) != 1 {
			t.Errorf("it holds the addresses of %d peers, want only its own", len(held))
		}
	})
}
