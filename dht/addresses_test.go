package dht

import (
	"context"
	"testing"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
)

// These addresses are only compared. Nothing here opens a socket.
const (
	loopback = "/ip4/127.0.0.1/tcp/1"
	private  = "/ip4/10.0.0.1/tcp/1"
	public   = "/ip4/11.0.0.1/tcp/1"
)

type fixedDNS struct{ network.MultiaddrDNSResolver }

func (fixedDNS) ResolveDNSComponent(context.Context, ma.Multiaddr, int) ([]ma.Multiaddr, error) {
	return []ma.Multiaddr{ma.StringCast(loopback), ma.StringCast(private), ma.StringCast(public)}, nil
}

func TestAStrangersNameCannotLeadToAPrivateAddress(t *testing.T) {
	ours, theirs := ma.StringCast("/dns4/seed.example.com/tcp/1"), ma.StringCast("/dns4/other.example.com/tcp/1")
	r := newResolver([]peer.AddrInfo{{Addrs: []ma.Multiaddr{ours}}})
	r.MultiaddrDNSResolver = fixedDNS{}
	count := func(name ma.Multiaddr) int {
		addrs, _ := r.ResolveDNSComponent(t.Context(), name, 10)
		return len(addrs)
	}
	if count(theirs) != 3 {
		t.Error("a private network cannot use its own names")
	}
	r.metPublic.Store(true)
	if count(ours) != 3 || count(theirs) != 1 {
		t.Errorf("the operator's name has %d addresses, and a peer's has %d", count(ours), count(theirs))
	}
}
