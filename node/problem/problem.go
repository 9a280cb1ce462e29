// Package problem describes what an operator should know is wrong with a node.
package problem

import (
	"fmt"
	"strings"
)

// Kind is a stable name for a class of problems, for programs to branch on.
type Kind = string

// Why a peer cannot be joined.
const (
	Refused         Kind = "refused"           // nothing listens at its address
	TimedOut        Kind = "timed_out"         // packets to it get no answer
	WrongPeerID     Kind = "wrong_peer_id"     // another node is at its address
	WrongNetworkKey Kind = "wrong_network_key" // the handshake failed
	NotMember       Kind = "not_member"        // only one of the two is in the team, or this node no longer is
	Unreachable     Kind = "unreachable"       // any other failure to connect
)

// Why answers may lack something.
const (
	NotJoined    Kind = "not_joined"    // the node has not synced with a node that has joined
	NoFullNode   Kind = "no_full_node"  // a light node is connected to no full one
	ClockSkew    Kind = "clock_skew"    // clocks differ by minutes or more
	CacheFull    Kind = "cache_full"    // a publisher is left out for lack of room
	MissingPages Kind = "missing_pages" // a publisher's latest list has not arrived
	BadPublisher Kind = "bad_publisher" // a publisher signed something invalid
	BadPeer      Kind = "bad_peer"      // a peer broke the protocol
)

// What is wrong with the node's own skills and state.
const (
	File              Kind = "file"               // a file in the skills folder is not published
	Skill             Kind = "skill"              // any other skill is not published
	Unsigned          Kind = "unsigned"           // under edition 1.0, a document has no proof
	Mirror            Kind = "mirror"             // a mirrored provider is failing
	Source            Kind = "source"             // a followed source is failing, or a file that names some cannot be used
	Share             Kind = "share"              // private skills are not reaching a peer
	Storage           Kind = "storage"            // the cache or the audit log cannot be saved, or the cache was set aside
	Embeddings        Kind = "embeddings"         // the embeddings API is slow, down or wrong, or refuses some texts
	DuplicateIdentity Kind = "duplicate_identity" // two hosts share one key
)

// The kinds of note.
const (
	HostOnly     Kind = "host_only"     // some of the node's skills can be called only on its own host
	DisputedName Kind = "disputed_name" // publishers differ over a name, so the bridge's /fleet leaves it out
)

// Problem is one thing that is wrong. Its text may quote files and peers,
// private skills included, and is not safe to print raw.
type Problem struct {
	Kind    Kind   `json:"kind"`
	Subject string `json:"subject,omitempty"` // a file, skill id, peer id or URL
	Message string `json:"message"`
	Name    string `json:"name,omitempty"` // what the peer in Subject calls itself, if that is known
}

// New formats a problem.
func New(kind Kind, subject, format string, args ...any) Problem {
	return Problem{Kind: kind, Subject: subject, Message: fmt.Sprintf(format, args...)}
}

// Named returns p with the name of the peer that it is about.
func (p Problem) Named(name string) Problem {
	p.Name = name
	return p
}

// Who puts a node's name beside its peer id: last and in quotes, since it may call itself anything.
func Who(id, name string) string {
	if strings.HasSuffix(id, name) { // as the default name is
		return id
	}
	return fmt.Sprintf("%s (%q)", id, name)
}
