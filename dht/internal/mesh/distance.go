package mesh

import (
	"net"
	"slices"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// distance is a guess at how much lies between a node and an address. Each step may add a NAT or a firewall.
// It decides whom to call after a goodbye: calling every peer that was dialled would keep a node calling the
// departed, and calling only with no dialled neighbour would leave an office with only its own members.
type distance int

const (
	sameHost distance = iota + 1
	sameSubnet
	privateNetwork
	internet
)

// farthest returns the distance from a node with addresses own to the farthest of addrs, or 0 for none.
func farthest(own, addrs []ma.Multiaddr) (d distance) {
	for _, addr := range addrs {
		switch {
		case manet.IsIPLoopback(addr):
			d = max(d, sameHost)
		case slices.ContainsFunc(own, func(ours ma.Multiaddr) bool { return shareSubnet(ours, addr) }):
			d = max(d, sameSubnet)
		case manet.IsPrivateAddr(addr):
			d = max(d, privateNetwork)
		default:
			d = internet
		}
	}
	return d
}

// shareSubnet assumes the usual sizes, since a multiaddr has no mask.
func shareSubnet(a, b ma.Multiaddr) bool {
	ipA, errA := manet.ToIP(a)
	ipB, errB := manet.ToIP(b)
	mask := net.CIDRMask(64, 128)
	if ipA.To4() != nil {
		mask = net.CIDRMask(24, 32)
	}
	return errA == nil && errB == nil && ipA.Mask(mask).Equal(ipB.Mask(mask))
}
