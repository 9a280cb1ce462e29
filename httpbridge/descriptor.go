package httpbridge

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

const (
	descriptorSuffix = "/descriptor.json"
	// fetchTime ends a search for a descriptor before most clients give up on it.
	fetchTime = 15 * time.Second
)

var errNoSkill = refusalf(http.StatusNotFound, "there is no such skill; GET /skills lists them")

// getOwnDescriptor tries the path as an id, and then as a file in the skills folder.
// An id that the caller may not see does not hide the file, or that would give the id away.
func (b *bridge) getOwnDescriptor(c *call) error {
	path := strings.TrimPrefix(c.path, "/skills/")
	ref := node.Ref{Publisher: b.node.PeerID(), Private: c.grant.Private}
	if id, ok := strings.CutSuffix(path, descriptorSuffix); ok {
		ref.ID = id
	}
	s, err := b.node.Get(ref)
	if id, isFile := b.node.IDAt(path); isFile && (err != nil || s.Link) {
		ref.ID = id
		if fromFile, fileErr := b.node.Get(ref); fileErr == nil {
			s, err = fromFile, nil
		}
	}
	if err == nil {
		err = b.sendDescriptor(c, s)
	}
	return b.conceal(c, err)
}

func (b *bridge) getPeerDescriptor(c *call) error {
	peer, rest, _ := strings.Cut(strings.TrimPrefix(c.path, "/peers/"), "/skills/")
	id, ok := strings.CutSuffix(rest, descriptorSuffix)
	if !ok || peer == "" {
		return errNoRoute
	}
	s, err := b.node.Get(node.Ref{ID: id, Publisher: peer, Private: c.grant.Private})
	if err == nil {
		err = b.sendDescriptor(c, s)
	}
	return b.conceal(c, err)
}

// conceal gives a private skill and one that never existed the same answer, to the byte.
func (b *bridge) conceal(c *call, err error) error {
	switch {
	case !errors.Is(err, node.ErrNotFound) && !errors.Is(err, node.ErrBadQuery): // the latter is a malformed peer id
		return err
	case !c.credentialed() && b.node.Edition() == skill.SignedEdition:
		return errNeedsToken
	}
	return errNoSkill
}

func (b *bridge) sendDescriptor(c *call, s node.Skill) error {
	if !b.mayRead(c, s) {
		return errNeedsToken
	}
	if s.Link {
		// A redirect would let any publisher send our clients, and their X-API-Key, wherever it likes.
		return refusalf(http.StatusNotFound, "the network does not carry this descriptor; it is at %s", s.DescriptorURL)
	}
	body := b.node.HeldDescriptorJSON(s)
	if body == nil {
		var err error
		if body, err = b.fetchDescriptor(c, s); err != nil {
			return err
		}
	}
	return b.sendDocument(c, body)
}

func (b *bridge) fetchDescriptor(c *call, s node.Skill) ([]byte, error) {
	ctx, cancel := context.WithTimeout(c.r.Context(), fetchTime)
	defer cancel()
	fetches := b.capacityFor(c).fetches
	if !fetches.take(ctx) {
		return nil, errBusy("fetches from peers")
	}
	defer fetches.give()
	return b.node.DescriptorJSON(ctx, s)
}
