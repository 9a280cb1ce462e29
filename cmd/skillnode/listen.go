package main

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/skillnode/skillnode/httpbridge"
	"github.com/skillnode/skillnode/node"
)

// listenHTTP binds the bridge's address, and bounds its connections.
func listenHTTP(s settings, addr string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(addr)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return nil, s.refuse("http", "%q is not a host and a port, such as %s or :7470", addr, defaultHTTP)
	}
	network := "tcp"
	if host == "0.0.0.0" { // Go would take it to mean IPv6 too
		network = "tcp4"
	}
	listener, err := net.Listen(network, addr)
	if err != nil {
		return nil, s.blame("http", fmt.Errorf("%w; choose another address, or port 0 for a free port\n"+
			"(a second node on this host needs its own --data, --http and --listen)", err))
	}
	return httpbridge.Listen(listener), nil
}

// localAddr returns where a listener is reached from its own host.
func localAddr(bound netip.AddrPort) netip.AddrPort {
	ip := bound.Addr().Unmap()
	if ip.IsUnspecified() { // an IPv6 wildcard takes IPv4 too
		ip = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return netip.AddrPortFrom(ip, bound.Port())
}

// checkHosts refuses what could never equal a request's host.
func checkHosts(s settings, hosts []string) error {
	for _, host := range hosts {
		if strings.Contains(host, "*") || strings.HasPrefix(host, ".") {
			return s.refuse("allow-host", "%q is a pattern; give each host name in full, such as skills.example.com", host)
		}
		if host == "" || strings.ContainsAny(host, "/ @") {
			return s.refuse("allow-host", "%q is not a host name, such as skills.example.com", host)
		}
	}
	return nil
}

// checkOrigins refuses what no browser would send, and so could never match.
func checkOrigins(s settings, origins []string) error {
	for _, origin := range origins {
		u, err := url.Parse(origin)
		whole := err == nil && u.Host != "" && strings.EqualFold(u.Scheme+"://"+u.Host, strings.TrimSuffix(origin, "/"))
		if origin != "*" && (!whole || strings.Contains(origin, "*") || slices.Contains([]string{"http:80", "https:443"}, u.Scheme+":"+u.Port())) {
			return s.refuse("allow-origin", "%q is not * or an origin, such as https://example.com, with no path or default port", origin)
		}
	}
	return nil
}

// defaultListen returns the addresses for peer traffic. A network key works over TCP only.
func defaultListen(cfg node.Config, ipv6 bool) []string {
	hosts := []string{"/ip4/0.0.0.0", "/ip6/::"}
	if cfg.LoopbackOnly {
		hosts = []string{"/ip4/127.0.0.1", "/ip6/::1"}
	}
	if !ipv6 {
		hosts = hosts[:1]
	}
	var addrs []string
	for _, host := range hosts {
		addrs = append(addrs, fmt.Sprintf("%s/tcp/%d", host, defaultPeerPort))
		if cfg.NetworkKey == nil {
			addrs = append(addrs, fmt.Sprintf("%s/udp/%d/quic-v1", host, defaultPeerPort))
		}
	}
	return addrs
}

func hasIPv6() bool {
	probe, err := net.ListenPacket("udp6", "[::1]:0")
	if err == nil {
		probe.Close()
	}
	return err == nil
}
