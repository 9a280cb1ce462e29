package probe

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/skillnode/skillnode/internal/convert"
)

// metadataTimeout is short since most servers have no such metadata, and some leave any GET open.
const metadataTimeout = 3 * time.Second

// readSignIn returns what a server says of signing in with OAuth (RFC 9728 and 8414), or nil. Pointer, unless empty, is where
// a refusal said to look. Only the server's own origin is asked, so an authorization server elsewhere is known by name alone.
func (s *site) readSignIn(ctx context.Context, pointer string) *convert.SignIn {
	ctx, cancel := context.WithTimeout(ctx, metadataTimeout)
	defer cancel()
	var resource struct {
		Issuers []string `json:"authorization_servers"`
		Scopes  []string `json:"scopes_supported"`
	}
	const name = "oauth-protected-resource"
	root := &url.URL{Scheme: s.url.Scheme, Host: s.url.Host}
	s.client.GetPublic(ctx, &resource, slices.Compact([]string{pointer, wellKnown(s.url, name), wellKnown(root, name)})...)
	if len(resource.Issuers) == 0 {
		return nil
	}
	var signIn convert.SignIn
	if issuer, err := url.Parse(resource.Issuers[0]); err == nil {
		s.client.GetPublic(ctx, &signIn, wellKnown(issuer, "oauth-authorization-server"),
			issuer.JoinPath(".well-known/openid-configuration").String())
	}
	signIn.Issuer, signIn.Scopes = resource.Issuers[0], resource.Scopes
	return &signIn
}

// wellKnown puts a well-known name between a URL's host and its path.
func wellKnown(u *url.URL, name string) string {
	return u.Scheme + "://" + u.Host + "/.well-known/" + name + strings.TrimSuffix(u.EscapedPath(), "/")
}

func (s *site) sendsToken() bool {
	return strings.HasPrefix(strings.ToLower(s.target.Header.Get("Authorization")), "bearer ")
}
