package httpbridge

import (
	"net/http"
	"strings"

	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// audience is who may use a route.
type audience int

const (
	everyone     audience = iota
	members               // everyone, unless Options.RequireToken is set
	tokenHolders          // any caller with credentials
	owner
)

var (
	errNeedsToken = refusalf(http.StatusUnauthorized, "this needs a token; send it as Authorization: Bearer TOKEN, or as X-API-Key")
	errNotOwner   = refusalf(http.StatusForbidden, "this needs the owner's token, which is the file named token in the data folder")
	errWrongToken = refusalf(http.StatusUnauthorized, "the credentials are wrong or revoked; "+
		"send one valid token as Authorization: Bearer TOKEN or as X-API-Key, or send none").because("wrong_token")
)

// identify never lets credentials that fail pass for none.
func (b *bridge) identify(r *http.Request) (node.Grant, error) {
	if b.opts.Authenticate != nil {
		grant, err := b.opts.Authenticate(r)
		if err != nil { // its text may quote the credentials
			return node.Grant{}, refusalf(http.StatusUnauthorized, "the credentials are missing or not accepted").because("wrong_token")
		}
		grant.Private = grant.Private || grant.Owner
		return grant, nil
	}
	token, sent := tokenIn(r.Header)
	if !sent {
		return node.Grant{}, nil
	}
	grant, ok := b.node.Authenticate(token)
	if !ok {
		return node.Grant{}, errWrongToken
	}
	return grant, nil
}

// tokenIn returns an empty token, which no node accepts, for credentials that are malformed or disagree.
func tokenIn(h http.Header) (token string, sent bool) {
	offer := func(offered string) {
		if offered = strings.TrimSpace(offered); sent && offered != token {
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

func (b *bridge) authorize(c *call, to audience) error {
	switch {
	case to == everyone, to == members && !b.opts.RequireToken:
		return nil
	case !c.credentialed():
		return errNeedsToken
	case to == owner && !c.grant.Owner:
		return errNotOwner
	}
	return nil
}

// mayRead reports whether a caller who sees a skill's entry may have its descriptor too.
func (b *bridge) mayRead(c *call, s node.Skill) bool {
	strict := s.Edition == skill.SignedEdition || b.node.Edition() == skill.SignedEdition
	return s.Access == skill.Public || c.credentialed() || s.Access == skill.Restricted && !strict
}
