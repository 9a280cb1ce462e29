package upstream

import (
	"slices"
	"strings"

	"github.com/skillnode/skillnode/node/call"
)

// An Offer says who may call a target's tools. The zero value says nothing, and gives way to any other.
type Offer struct {
	Stated bool `json:"stated"`
	// All may call every tool, and ReadOnly those that only read. Whoever is in All is in ReadOnly too.
	All      Audience `json:"all"`
	ReadOnly Audience `json:"read_only"`
}

// NewOffer returns the offer of an entry that names those audiences.
func NewOffer(all, readOnly Audience) Offer {
	return Offer{Stated: true, All: all.or(nil), ReadOnly: all.or(readOnly)}
}

// Or returns the offer, or if it says nothing, the other.
func (o Offer) Or(other Offer) Offer {
	if o.Stated {
		return o
	}
	return other
}

// And returns what both offers allow.
func (o Offer) And(other Offer) Offer {
	if !o.Stated || !other.Stated {
		return o.Or(other)
	}
	return Offer{Stated: true, All: o.All.and(other.All), ReadOnly: o.ReadOnly.and(other.ReadOnly)}
}

// Within reports whether the offer lets nobody make a call that the other does not. One that says nothing allows none.
func (o Offer) Within(other Offer) bool {
	return o.All.within(other.All) && o.ReadOnly.within(other.ReadOnly)
}

// IsEmpty reports whether it lets nobody call anything.
func (o Offer) IsEmpty() bool { return len(o.ReadOnly) == 0 }

// String completes "it offers".
func (o Offer) String() string {
	var parts []string
	if len(o.All) > 0 {
		parts = append(parts, "calls to "+o.All.String())
	}
	if !o.ReadOnly.within(o.All) {
		parts = append(parts, "read-only calls to "+o.ReadOnly.String())
	}
	return strings.Join(parts, " and ")
}

// An Audience has the sorted names of members and groups, or call.Everyone alone.
// Who is in a group is not known here, so two names are taken to have nobody in common.
type Audience []string

// Everyone is the audience of all members.
func Everyone() Audience { return Audience{call.Everyone} }

func (a Audience) isEveryone() bool { return slices.Contains(a, call.Everyone) }

func (a Audience) or(b Audience) Audience {
	if a.isEveryone() || b.isEveryone() {
		return Everyone()
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (a Audience) and(b Audience) Audience {
	if a.isEveryone() {
		return b
	}
	return slices.DeleteFunc(slices.Clone(a), func(name string) bool { return !Audience{name}.within(b) })
}

func (a Audience) within(b Audience) bool {
	return b.isEveryone() || !slices.ContainsFunc(a, func(name string) bool { return !slices.Contains(b, name) })
}

func (a Audience) String() string {
	if a.isEveryone() {
		return "every member"
	}
	return strings.Join(a, ", ")
}
