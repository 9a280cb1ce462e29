package httpbridge

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/internal/view/ssp"
	"github.com/skillnode/skillnode/node"
)

// audience is who may use a route.
type audience int

const (
	everyone     audience = iota
	ownSkills             // as members in a closed network without a public index, and else everyone
	members               // everyone, unless the options require a token
	callers               // those who may call skills
	tokenHolders          // any caller with credentials
	owner
)

var (
	errNotOwner   = view.Errorf(http.StatusForbidden, "this needs the owner's token, which is the file named token in the data folder")
	errWrongToken = view.Errorf(http.StatusUnauthorized, "the credentials are wrong or revoked; "+
		"send one valid token as Authorization: Bearer TOKEN or as X-API-Key, or send none").Because("wrong_token")
)

// gate decides which requests reach their route, and as whom.
type gate struct {
	node        *node.Node
	opts        Options
	hosts       map[string]bool
	crossOrigin *http.CrossOriginProtection
}

func newGate(n *node.Node, opts Options) *gate {
	g := &gate{node: n, opts: opts, hosts: map[string]bool{"localhost": true}, crossOrigin: http.NewCrossOriginProtection()}
	for _, host := range opts.AllowHosts {
		g.hosts[hostName(host)] = true
	}
	if u, err := url.Parse(n.PublicURL()); err == nil && u.Host != "" {
		g.hosts[hostName(u.Host)] = true
		// A proxy may rewrite Host, which Origin would be compared with.
		_ = g.crossOrigin.AddTrustedOrigin(u.Scheme + "://" + u.Host) // it is an origin by construction
	}
	return g
}

// admit records on c who is calling, or says why the request goes no further.
func (g *gate) admit(c *call, to audience) (err error) {
	if err := g.checkOrigin(c.r); err != nil {
		return err
	}
	g.allowOrigin(c, c.r.Method, to)
	c.grant, err = g.identify(c.r)
	if err != nil {
		return err
	}
	c.mayCall = c.grant.MayCall() || g.opts.AllowCallsFor != nil && g.opts.AllowCallsFor(c.r)
	c.ownAuthentication = g.opts.Authenticate != nil
	if err := c.checkToken(); err != nil {
		return err
	}
	c.OffersSigned, err = ssp.OffersSigned(strings.Join(c.r.Header[versionsHeader], ","))
	switch {
	case err != nil:
		return err
	case to == everyone, to == ownSkills && g.hasPublicIndex(), to <= members && !g.requiresToken(c.r):
		return nil
	case to == callers && c.mayCall:
		return nil
	case to == callers && c.credentialed():
		return view.Errorf(http.StatusForbidden, "%v", view.ErrMayNotCall)
	case to == callers:
		return view.Errorf(http.StatusUnauthorized, "%v", view.ErrMayNotCall)
	case !c.credentialed():
		return view.ErrNeedsToken
	case to == owner && !c.grant.Owner:
		return errNotOwner
	}
	return nil
}

// stillAdmits reports whether a request in progress has the rights that it began with.
func (g *gate) stillAdmits(c *call) bool {
	grant, err := g.identify(c.r)
	return err == nil && grant == c.grant
}

func (g *gate) hasPublicIndex() bool { return g.opts.PublicIndex || !door.Of(g.node).IsClosedNetwork() }

func (g *gate) readers() view.Readers {
	return view.ReadersOf(g.node, g.opts.Audience, g.opts.ClosedAudience)
}

func (g *gate) requiresToken(r *http.Request) bool {
	return g.opts.RequireToken || g.opts.RequireTokenFor != nil && g.opts.RequireTokenFor(r)
}

// checkOrigin keeps out web pages of other sites. They can read only with allowOrigin;
// here they are stopped from writing, and from passing for our own by pointing their name at us.
func (g *gate) checkOrigin(r *http.Request) error {
	if name := hostName(r.Host); !g.answersTo(name) {
		return view.Errorf(http.StatusForbidden, "this bridge does not answer to the host name %.255q; "+
			"if that name is yours, start the node with --allow-host NAME or --public-url", name).Because("host")
	}
	if g.crossOrigin.Check(r) != nil {
		return view.Errorf(http.StatusForbidden,
			"a web page of another origin cannot change this node, or call through it").Because("cross_origin")
	}
	return nil
}

func (g *gate) answersTo(name string) bool {
	if name == "" || g.hosts[name] || strings.HasSuffix(name, ".localhost") { // browsers always send a name
		return true
	}
	addr, err := netip.ParseAddr(name)
	return err == nil && addr.Zone() == "" // a zone is any text, and would end up in URLs
}

// hostName drops the port, the brackets, the case and a final dot.
func hostName(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

// identify never lets credentials that fail pass for none.
func (g *gate) identify(r *http.Request) (node.Grant, error) {
	if g.opts.Authenticate != nil {
		grant, err := g.opts.Authenticate(r)
		if err != nil { // its text may quote the credentials
			return node.Grant{}, view.Errorf(http.StatusUnauthorized, "the credentials are missing or not accepted").Because("wrong_token")
		}
		grant.Private = grant.Private || grant.Owner
		return grant, nil
	}
	token, sent := tokenIn(r.Header)
	if !sent {
		return node.Grant{}, nil
	}
	grant, ok := g.node.Authenticate(token)
	if !ok {
		return node.Grant{}, errWrongToken
	}
	return grant, nil
}

// tokenIn returns an empty token, which no node accepts, for credentials that are malformed or disagree.
func tokenIn(h http.Header) (token string, sent bool) {
	offer := func(offered string) {
		offered = strings.TrimSpace(offered)
		if sent && offered != token {
			offered = ""
		}
		token, sent = offered, true
	}
	for _, value := range h["Authorization"] {
		scheme, rest, _ := strings.Cut(value, " ")
		if !strings.EqualFold(scheme, "Bearer") {
			rest = ""
		}
		offer(rest)
	}
	for _, value := range h["X-Api-Key"] {
		offer(value)
	}
	return token, sent
}
