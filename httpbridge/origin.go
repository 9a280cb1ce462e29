package httpbridge

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// trustedNames returns the Host names to answer, and the guard against requests that other sites make.
func trustedNames(allowed []string, publicURL string) (map[string]bool, *http.CrossOriginProtection) {
	hosts, guard := map[string]bool{"localhost": true}, http.NewCrossOriginProtection()
	for _, host := range allowed {
		hosts[hostName(host)] = true
	}
	if u, err := url.Parse(publicURL); err == nil && u.Host != "" {
		hosts[hostName(u.Host)] = true
		// A proxy may rewrite Host, which the guard would compare Origin with.
		_ = guard.AddTrustedOrigin(u.Scheme + "://" + u.Host) // it is an origin by construction
	}
	return hosts, guard
}

// hostName drops the port, the brackets, the case and a final dot.
func hostName(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

// checkOrigin keeps out web pages of other sites. They cannot read, as no answer has CORS headers;
// here they are stopped from writing, and from passing for our own by pointing their name at us.
func (b *bridge) checkOrigin(r *http.Request) error {
	if name := hostName(r.Host); !b.answersTo(name) {
		return refusalf(http.StatusForbidden, "this bridge does not answer to the host name %.255q; "+
			"if that name is yours, start the node with --allow-host NAME or --public-url", name).because("host")
	}
	if b.crossOrigin.Check(r) != nil {
		return refusalf(http.StatusForbidden, "a web page of another origin cannot change this node").because("cross_origin")
	}
	return nil
}

func (b *bridge) answersTo(name string) bool {
	if name == "" || b.hosts[name] || strings.HasSuffix(name, ".localhost") { // browsers always send a name
		return true
	}
	addr, err := netip.ParseAddr(name)
	return err == nil && addr.Zone() == "" // a zone is any text, and would end up in URLs
}

// baseURL is where a caller reaches the bridge, in parts, so that a prepared answer is found without joining them.
type baseURL struct{ scheme, host, path string }

func (u baseURL) String() string { return u.scheme + u.host + u.path }

func (b *bridge) baseOf(c *call) baseURL {
	if public := b.node.PublicURL(); public != "" {
		return baseURL{host: public}
	}
	base := baseURL{"http://", c.r.Host, mountPath(c.r.RequestURI, c.path)}
	if c.r.TLS != nil {
		base.scheme = "https://"
	}
	if base.host == "" { // HTTP/1.0
		base.host = "localhost"
		if local, ok := c.r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); ok {
			base.host = local.String()
		}
	}
	return base
}

// mountPath returns, escaped, what was stripped from the front of a request's target to leave path.
func mountPath(target, path string) string {
	if asked, _, _ := strings.Cut(target, "?"); asked == path {
		return ""
	}
	u, err := url.ParseRequestURI(target)
	if err != nil {
		return ""
	}
	mount, ok := strings.CutSuffix(u.Path, path)
	if !ok || !strings.HasPrefix(mount, "/") {
		return ""
	}
	// Keep the client's spelling, since an escaped slash is not a slash to whoever routed the request here.
	escaped, end := u.EscapedPath(), 0
	for range len(mount) {
		if escaped[end] == '%' {
			end += 2
		}
		end++
	}
	return escaped[:end]
}
