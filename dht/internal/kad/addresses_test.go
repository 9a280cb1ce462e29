package kad

import (
	"testing"

	pb "github.com/libp2p/go-libp2p-kad-dht/pb"
	ma "github.com/multiformats/go-multiaddr"
)

// These addresses are only compared. Nothing here opens a socket.
const (
	loopback = "/ip4/127.0.0.1/tcp/1"
	private  = "/ip4/10.0.0.1/tcp/1"
	public   = "/ip4/11.0.0.1/tcp/1"
)

func TestACircuitAddressIsNeitherTakenNorJudged(t *testing.T) {
	const circuit = "/p2p/12D3KooW9wxe63A4KasdnibVeapsdvbd3RYGcuvmiejnXNPNRa1e/p2p-circuit"
	for _, addr := range []string{loopback, private, public} {
		direct, relayed := ma.StringCast(addr), ma.StringCast(addr+circuit)
		if maySuggest(direct, relayed) || maySuggest(relayed, direct) {
			t.Errorf("a relay at %s is taken for the peer", addr)
		}
	}
}

func TestNobodySuggestsAnAddressNearerThanTheirOwn(t *testing.T) {
	nearness := map[string]int{
		loopback: 0, "/ip6/::1/tcp/1": 0, "/ip4/0.0.0.0/tcp/1": 0, "/ip6/::ffff:127.0.0.1/tcp/1": 0,
		private: 1, "/ip4/169.254.0.1/tcp/1": 1, "/ip6/fd00::1/udp/1/quic-v1": 1,
		"/ip6/::ffff:10.0.0.1/tcp/1": 1, "/ip4/100.64.0.1/tcp/1": 1,
		public: 2, "/dns4/node.example.com/tcp/1": 2,
	}
	for _, from := range []string{loopback, private, public} {
		for to, distance := range nearness {
			m := &pb.Message{
				CloserPeers:   []*pb.Message_Peer{{Addrs: [][]byte{ma.StringCast(to).Bytes()}}},
				ProviderPeers: []*pb.Message_Peer{{Addrs: [][]byte{ma.StringCast(to).Bytes(), []byte("junk")}}},
			}
			screenAddresses(ma.StringCast(from), m)
			want := 0
			if distance >= nearness[from] {
				want = 1
			}
			if len(m.CloserPeers[0].Addrs) != want || len(m.ProviderPeers[0].Addrs) != want {
				t.Errorf("from %s, %s is kept: %v", from, to, want == 0)
			}
		}
	}
}
