// Package listing declares a question to the network and its answer. The
// catalog, package node, the bridge and its client all use these same types.
package listing

import (
	"iter"
	"strings"
	"time"

	"github.com/skillnode/skillnode/skill"
)

// Query selects skills. A skill must pass every filter that is set, so the zero Query selects all that are not private.
type Query struct {
	Type      skill.Type
	ID        string
	Text      string // words to search for; orders the result by rank
	Tag       string // in any case
	Publisher string // a peer id, or in a team a member's name
	Verified  bool   // only publishers with a verified origin
	Private   bool   // private skills too: the node's own, and those shared with it
	Limit     int    // 0 is no limit
	Cursor    string // the NextCursor of the page before
}

// Searches reports whether the query has text, and so is answered by rank.
func (q Query) Searches() bool { return strings.TrimSpace(q.Text) != "" }

// Skill is an index entry and where it comes from. Its text is its publisher's, and is not safe to print raw.
type Skill struct {
	// From a node, DescriptorURL is empty unless the descriptor must be fetched from that very URL.
	skill.Entry
	Publisher Publisher     `json:"publisher"`
	Tags      []string      `json:"tags"` // shared; do not modify
	Edition   skill.Edition `json:"edition"`
	Link      bool          `json:"link"`     // the descriptor is only at DescriptorURL
	Signed    bool          `json:"signed"`   // the descriptor has a proof, which nobody has checked
	Mirrored  bool          `json:"mirrored"` // the publisher copied the entry from an HTTP provider
	// Native is the protocol of its native description, if it has one.
	Native skill.NativeProtocol `json:"native,omitempty"`
	// HostOnly says that it can be called only on its publisher's host.
	HostOnly bool `json:"host_only"`
	// Callable says that its publisher offers it to this node, and Pin is then the hash of its definition.
	Callable bool   `json:"callable"`
	Pin      string `json:"pin,omitempty"`
	// ReadOnly and Destructive are what the skill says of itself. Most say neither.
	ReadOnly    bool `json:"read_only"`
	Destructive bool `json:"destructive"`
	// Score is how well it matches the query's text: above 0, and at most 1. Without text it is 0.
	Score float32 `json:"score,omitzero"`
}

// Ref names one skill.
type Ref struct {
	ID string
	// Publisher is a peer id or a member's name. Empty lets node.Choose pick, and fails where that would be a guess.
	Publisher string
	// Private lets the skill be a private one.
	Private bool
	// Any accepts, where no owner is verified, whichever of several publishers is running.
	Any bool
}

// Ref returns the name of this very skill.
func (s Skill) Ref() Ref {
	return Ref{ID: s.ID, Publisher: s.Publisher.PeerID, Private: s.Access == skill.Private}
}

// Publisher is a node that lists skills. Only PeerID, Member, Presence and VerifiedOrigin are more than its own word.
type Publisher struct {
	PeerID         string    `json:"peer_id"`
	Name           string    `json:"name"`
	Member         string    `json:"member,omitempty"` // in a team, its proved name, which is then its Name too
	RenewedAt      time.Time `json:"renewed_at"`       // in UTC, like ExpiresAt
	ExpiresAt      time.Time `json:"expires_at"`
	Presence       Presence  `json:"presence,omitempty"`
	VerifiedOrigin string    `json:"verified_origin,omitempty"`
	// OutOfReach is set only within a Skill, if that is HostOnly, not Callable, and of another node than the one that answers.
	OutOfReach bool `json:"out_of_reach,omitzero"`
	// MayHaveRivals is set only within a Skill, by a light node that did not ask who else has the id, since that is private.
	MayHaveRivals bool `json:"may_have_rivals,omitzero"`
	// ClaimedURL is its public URL. It stays out of JSON so that nobody mistakes it for verified.
	ClaimedURL string `json:"-"`
}

// Presence is what a node knows of whether a publisher is running. It orders replicas, and unlists nothing.
type Presence string

// The states of a publisher.
const (
	Connected   Presence = "connected"   // it has a connection to this node, is this node, or has just answered a check
	Stopped     Presence = "stopped"     // it said so in its last head
	Unreachable Presence = "unreachable" // it was tried, and did not answer
	Unknown     Presence = "unknown"     // none of those; it is most likely running
)

// Gone reports whether there is reason to think that the publisher is not running.
func (p Presence) Gone() bool { return p == Stopped || p == Unreachable }

// PublisherSummary is a publisher and how many skills of each type it lists.
type PublisherSummary struct {
	Publisher
	Skills map[skill.Type]int `json:"skills"`
}

// Summary is a node, whether or not it lists skills.
type Summary struct {
	PeerID   string             `json:"peer_id"`
	Name     string             `json:"name"`
	Presence Presence           `json:"presence"`
	Skills   map[skill.Type]int `json:"skills"`
	Light    bool               `json:"light,omitzero"` // as far as this node has seen for itself
	// LastHeard is the later of its last renewal and the last that came over a connection. It is zero while there is one.
	LastHeard time.Time `json:"last_heard,omitzero"`
	Addrs     []string  `json:"addrs,omitempty"`  // for the owner alone
	Blocked   bool      `json:"blocked,omitzero"` // the same: the owner's lists keep its skills out
}

// Total returns how many skills the node lists.
func (s Summary) Total() (total int) {
	for _, count := range s.Skills {
		total += count
	}
	return total
}

// TagCount is a tag, in lower case, and how many skills have it.
type TagCount struct {
	Tag   string `json:"tag"`
	Count int    `json:"count"`
}

// Result is one page of an answer, as of one moment.
type Result struct {
	Total      int    // of all pages
	NextCursor string // empty on the last page
	Complete   bool   // the node knows of no reason why a skill would be missing
	Fleeting   bool   // the same query may get another answer though no revision moves, so do not keep this one

	size int
	at   func(int) Skill
}

// WithSkills returns r with a page of size skills, the i'th of which is at(i).
// They are made as they are read, so that a long page takes little memory.
func (r Result) WithSkills(size int, at func(i int) Skill) Result {
	r.size, r.at = size, at
	return r
}

// Len returns the number of skills on this page.
func (r Result) Len() int { return r.size }

// At returns the i'th skill of this page.
func (r Result) At(i int) Skill { return r.at(i) }

// All yields the skills of this page: by rank if the query had text, else by id and publisher.
func (r Result) All() iter.Seq[Skill] {
	return func(yield func(Skill) bool) {
		for i := range r.size {
			if !yield(r.at(i)) {
				return
			}
		}
	}
}

// Aspect is how much an answer depends on. Each includes those before it.
type Aspect int

// The aspects that have a revision.
const (
	Entries    Aspect = iota // the skills, and their publishers' names and origins
	Ranking                  // the order of a search, in which publishers that are gone give way
	Publishers               // each publisher's presence and times of renewal
)

// EventKind says what happened to a skill, as one watch sees it.
type EventKind string

// The kinds of event.
const (
	Added   EventKind = "added"   // it appeared, or came to pass the filters
	Changed EventKind = "changed" // it was edited, or its publisher's name or origin changed
	Removed EventKind = "removed" // it left; the event has it as it was last seen
	Missed  EventKind = "missed"  // events were dropped, so list again; the event has no skill
)

// Event is one change to the skills that a watch selects.
type Event struct {
	Kind  EventKind `json:"event"`
	Skill Skill     `json:"skill,omitzero"`
}
