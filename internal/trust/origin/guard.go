package origin

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"syscall"

	"code.dny.dev/ssrf"

	"github.com/skillnode/skillnode/internal/trust/domain"
	"github.com/skillnode/skillnode/internal/trust/proof"
)

// guard decides where a stranger's URL may lead.
type guard struct {
	allowPrivate bool
	addresses    *ssrf.Guardian
}

func newGuard(allowPrivate bool) guard {
	// Any port will do: a service that lacks a certificate for the name sees only a TLS greeting.
	options := []ssrf.Option{ssrf.WithAnyPort()}
	if allowPrivate {
		// Link-local addresses stay closed, since clouds serve credentials there.
		options = append(options,
			ssrf.WithAllowedV4Prefixes(prefixes("127.0.0.0/8 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10")...),
			ssrf.WithAllowedV6Prefixes(prefixes("::1/128 fc00::/7")...))
	}
	return guard{allowPrivate: allowPrivate, addresses: ssrf.New(options...)}
}

func prefixes(list string) (parsed []netip.Prefix) {
	for prefix := range strings.FieldsSeq(list) {
		parsed = append(parsed, netip.MustParsePrefix(prefix))
	}
	return parsed
}

// admit returns the origin of a claimed URL, unless the URL alone rules it out.
func (g guard) admit(publicURL string) (string, error) {
	origin, err := proof.Origin(publicURL)
	if err != nil {
		return "", err
	}
	scheme, _, _ := strings.Cut(origin, ":")
	if scheme != "https" && (!g.allowPrivate || !proof.Secure(origin)) {
		return "", fmt.Errorf("%s does not use HTTPS", origin)
	}
	if addr, err := netip.ParseAddr(domain.Host(origin)); err == nil {
		return origin, g.permit(scheme, addr)
	}
	return origin, nil
}

// permit is the address rule.
func (g guard) permit(scheme string, addr netip.Addr) error {
	if scheme != "https" && !addr.IsLoopback() {
		return fmt.Errorf("%w: plain HTTP to %s, which is not loopback", ssrf.ErrProhibitedIP, addr)
	}
	return g.addresses.SafeAddr(addr.Unmap())
}

// RoundTrip applies the address rule to each address as it is dialled, so a
// name cannot resolve one way for the check and another for the request. It
// uses no proxy, which would dial unchecked, and keeps no connection.
func (g guard) RoundTrip(req *http.Request) (*http.Response, error) {
	dialer := net.Dialer{Timeout: fetchTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return g.permit(req.URL.Scheme, target.Addr())
	}}
	transport := &http.Transport{
		DialContext:            dialer.DialContext,
		DisableKeepAlives:      true,
		DisableCompression:     true,
		TLSHandshakeTimeout:    fetchTimeout,
		MaxResponseHeaderBytes: 32 << 10,
	}
	defer transport.CloseIdleConnections() // also ends a dial that outlives a cancelled request
	return transport.RoundTrip(req)
}
