// Package domain says what an origin's host name stands for.
package domain

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"
)

// Owns reports whether a verified origin's domain owns a reverse-domain id:
// whether the id starts with all the labels of its host, reversed.
//
// So example.com owns com.example.translate-v1, and skills.example.com owns
// com.example.skills.x. No subdomain, not even www, owns its parent's ids,
// because subdomains are lent to customers and left dangling. A public suffix
// such as github.io and an IP address own nothing. Ports do not count.
func Owns(verifiedOrigin, skillID string) bool {
	host := Host(verifiedOrigin)
	if _, err := netip.ParseAddr(host); err == nil {
		return false
	}
	// localhost looks like a public suffix, but nobody registers names under it.
	if _, err := publicsuffix.EffectiveTLDPlusOne(host); err != nil && host != "localhost" {
		return false
	}
	labels := strings.Split(host, ".")
	slices.Reverse(labels)
	prefix := strings.Join(labels, ".") + "."
	return len(skillID) > len(prefix) && strings.EqualFold(skillID[:len(prefix)], prefix)
}

// Party names whom a request to origin would burden: the
// registrable domain, the IPv4 address or the IPv6 site, on any port.
func Party(origin string) string {
	host := Host(origin)
	if addr, err := netip.ParseAddr(host); err == nil {
		if addr = addr.Unmap(); addr.Is6() {
			return netip.PrefixFrom(addr, 48).Masked().String()
		}
		return addr.String()
	}
	if domain, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil {
		return domain
	}
	return host
}

// Host returns an origin's host, in lower case.
func Host(origin string) string {
	u, err := url.Parse(origin)
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
}
