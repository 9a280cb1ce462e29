package dht_test

import (
	"testing"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/test/testkit"
)

func TestRelistenCanTakeTheSamePorts(t *testing.T) {
	listening := func(addr string) host.Host {
		key, _, err := crypto.GenerateEd25519Key(nil)
		testkit.Must(t, err)
		h, err := dht.NewHost(dht.HostConfig{Key: key, Listen: []ma.Multiaddr{ma.StringCast(addr)}})
		testkit.Must(t, err)
		t.Cleanup(func() { testkit.Must(t, h.Close()) })
		return h
	}
	for _, addr := range []string{"/ip4/127.0.0.1/tcp/0", "/ip4/127.0.0.1/udp/0/quic-v1"} {
		h := listening(addr)
		info := *host.InfoFromHost(h)
		testkit.Must(t, dht.Relisten(h, info.Addrs))
		testkit.Must(t, listening(addr).Connect(t.Context(), info))
	}
}
