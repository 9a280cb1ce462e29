package proof

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const maxHostLength = 253

var (
	// Underscores are allowed because container networks put them in names.
	hostProfile = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))
	hostPattern = regexp.MustCompile(`^([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?$`)
	// Some resolvers read a name such as 0x7f.1 as an address.
	numericHost = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)\.?$`)
)

// Origin returns the origin of an HTTP or HTTPS URL as scheme://host[:port]: in
// lower-case ASCII and without a default port, so that equal origins are equal
// strings. It refuses credentials, which serve to disguise a host.
func Origin(rawURL string) (string, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		// The outer error repeats the URL, with any password in it.
		return "", fmt.Errorf("malformed URL: %w", errors.Unwrap(err))
	}
	if u.User != nil {
		u.User = nil
		return "", fmt.Errorf("the URL for %.200q holds credentials; remove them", u)
	}
	if u.Scheme != "https" && u.Scheme != "http" {
		return "", fmt.Errorf("%.200q does not start with https:// or http://", rawURL)
	}
	host, ok := normalHost(u.Hostname())
	if !ok {
		return "", fmt.Errorf("%.200q has no valid host", rawURL)
	}
	origin := u.Scheme + "://" + host
	if u.Port() == "" {
		return origin, nil
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	switch {
	case err != nil || port == 0:
		return "", fmt.Errorf("%.200q has a port outside 1 to 65535", rawURL)
	case u.Scheme == "https" && port == 443, u.Scheme == "http" && port == 80:
		return origin, nil
	}
	return origin + ":" + strconv.FormatUint(port, 10), nil
}

func normalHost(host string) (string, bool) {
	if addr, err := netip.ParseAddr(host); err == nil {
		if addr.Is6() {
			return "[" + addr.String() + "]", addr.Zone() == ""
		}
		return addr.String(), true
	}
	// Punycode takes quadratic time, and would turn a stray byte into a name.
	if len(host) > 4*maxHostLength || !utf8.ValidString(host) {
		return "", false
	}
	host, err := hostProfile.ToASCII(host)
	return host, err == nil && len(host) <= maxHostLength && hostPattern.MatchString(host) && !numericHost.MatchString(host)
}

// Secure reports whether what an origin serves can be taken as its own word:
// it uses HTTPS, or is on loopback.
func Secure(origin string) bool {
	u, err := url.Parse(origin)
	if err != nil {
		return false
	}
	addr, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address
	return u.Scheme == "https" || u.Hostname() == "localhost" || addr.IsLoopback()
}

// onOrigin returns an error unless rawURL has the given normalised origin.
func onOrigin(origin, rawURL string) error {
	if strings.HasPrefix(rawURL, origin+"/") { // spares parsing each URL of a large index
		return nil
	}
	got, err := Origin(rawURL)
	if err == nil && got != origin {
		return fmt.Errorf("%.200q is not on %s", rawURL, origin)
	}
	return err
}
