package view

import (
	"context"
	"fmt"

	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// A Base is the part of the network that a URL shows to a stock client.
// The zero Base is the fleet: the publishers that the node's operator chose.
type Base struct {
	Publisher string // a peer id
	ID        string // of one of that publisher's skills
}

// Under returns the skills of a protocol that are under a base, by rank if there is text to search for. It leaves
// out those that the caller could not use: it may not read them.
// They are whole unless the node knows that it may lack some.
func (r *NodeReader) Under(
	ctx context.Context, base Base, protocol skill.NativeProtocol, text string,
) (usable []listing.Skill, whole bool, err error) {
	if base.ID != "" {
		if _, err := r.Get(ctx, base.Publisher, base.ID); err != nil {
			return nil, false, err
		}
	}
	found, err := r.list(ctx, r.queryUnder(base, text))
	if found.NextCursor != "" {
		return nil, false, fmt.Errorf("%w, and lists at most %d skills under one URL; "+
			"use that of fewer skills, such as /peers/PEER/skills/ID, or a full node", node.ErrLight, node.MaxLightPage)
	}
	return r.usable(found, protocol), found.Complete || base.ID != "", err
}

// HeldFleet is Under for the fleet, without the network.
func (r *NodeReader) HeldFleet(protocol skill.NativeProtocol) (usable []listing.Skill, whole bool) {
	found, _ := r.node.Find(r.queryUnder(Base{}, "")) // a valid query
	return r.usable(found, protocol), found.Complete
}

func (r *NodeReader) queryUnder(base Base, text string) listing.Query {
	// A node that chooses its publishers holds no others.
	if base.Publisher == "" && !r.door.ChoosesPublishers() {
		base.Publisher = r.self
	}
	return listing.Query{Publisher: base.Publisher, ID: base.ID, Text: text, Private: r.grant.Private}
}

func (r *NodeReader) usable(found listing.Result, protocol skill.NativeProtocol) (usable []listing.Skill) {
	mayRead := r.mayRead
	if protocol == skill.AgentSkills {
		mayRead = r.MayReadFiles
	}
	for s := range found.All() {
		if s.Native == protocol && mayRead(s) == nil {
			usable = append(usable, s)
		}
	}
	return usable
}

// Renewed returns a skill that Under gave with its publisher's latest times, or false if the node knows that it has gone.
func (r *NodeReader) Renewed(s listing.Skill) (listing.Skill, bool) {
	found, _ := r.node.Find(listing.Query{ID: s.ID, Publisher: s.Publisher.PeerID, Private: r.grant.Private}) // a valid query
	if found.Len() == 0 {
		return s, !found.Complete
	}
	return found.At(0), true
}

// Self returns the node's peer id.
func (r *NodeReader) Self() string { return r.self }

// IsElsewhere reports whether a skill's own address works only on another host. It may still be callable through this node.
func (r *NodeReader) IsElsewhere(s listing.Skill) bool {
	return s.HostOnly && s.Publisher.PeerID != r.self
}

// Sight is equal for two readers of a node only if they see the same skills.
type Sight struct {
	private, anonymous bool
	revision           uint64
}

// Sight returns what decides, at this moment, which skills the caller sees and which of their publishers are gone.
func (r *NodeReader) Sight() Sight {
	return Sight{r.grant.Private, r.anonymous(), r.door.Revision(listing.Ranking, r.grant.Private)}
}

// ParsedNative is Native, parsed. Once ctx has ended, it answers only from what the node holds.
func (r *NodeReader) ParsedNative(ctx context.Context, s listing.Skill) (*skill.Native, error) {
	data, err := r.read(ctx, s, r.door.HeldNative, func(ctx context.Context, s listing.Skill) ([]byte, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		return r.node.NativeJSON(ctx, s)
	})
	if err != nil {
		return nil, err
	}
	native, _, err := skill.ParseNative(data)
	if err == nil && native.Protocol != s.Native { // it was replaced after it was found
		return nil, r.conceal(node.ErrNotFound)
	}
	return native, err
}
