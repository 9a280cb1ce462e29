// Package offer works out what a base offers to clients that install by name: each name once, and none that publishers dispute.
package offer

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/skillnode/skillnode/node/listing"
)

// An Offer is one thing that a client can install.
type Offer[T any] struct {
	Name    string
	Version string            // empty where a name can have only one
	Content [sha256.Size]byte // equal for copies
	// Service, unless zero, is Content without the addresses at which it runs.
	Service [sha256.Size]byte
	Item    T
	// Adapted says that Name is not the one that its publisher gave it, so it yields to an offer whose name that is.
	Adapted bool
	// Portable says that it names no address: whoever installs it gets a copy of their own.
	Portable bool
	// Skills are those that stand for it, such as the tools of a server. They have one publisher.
	Skills []listing.Skill
}

func (o Offer[T]) publisher() string { return o.Skills[0].Publisher.PeerID }

// isReplicaOf is true of a copy, and of the same service with the same skills at another address.
func (o Offer[T]) isReplicaOf(other Offer[T]) bool {
	return o.Content == other.Content || o.Service != [sha256.Size]byte{} && o.Service == other.Service && slices.Equal(o.ids(), other.ids())
}

func (o Offer[T]) ids() (sorted []string) {
	for _, s := range o.Skills {
		sorted = append(sorted, s.ID)
	}
	slices.Sort(sorted)
	return sorted
}

// A Dispute is a name under which publishers offer different things.
type Dispute struct {
	Name       string
	Publishers []string // their peer ids
}

// A List is what a base offers. It is shared, and must not be modified.
type List[T any] struct {
	Offers   []Offer[T] // by name, and then newest first
	Disputes []Dispute

	whole bool // it lacks no skill
}

// Named returns the offers that have a name, newest first.
func (l *List[T]) Named(name string) []Offer[T] {
	start, _ := slices.BinarySearchFunc(l.Offers, name, func(o Offer[T], name string) int { return cmp.Compare(o.Name, name) })
	end := start
	for end < len(l.Offers) && l.Offers[end].Name == name {
		end++
	}
	return l.Offers[start:end]
}

// settle takes an offer for each skill. Of replicas it keeps the one that is easiest to read: that of self, or else of a publisher that is not gone.
func settle[T any](offers []Offer[T], maxName int, self string) *List[T] {
	slices.SortStableFunc(offers, func(a, b Offer[T]) int {
		return cmp.Or(trueLast(a.Adapted, b.Adapted), semver.Compare("v"+b.Skills[0].Version, "v"+a.Skills[0].Version))
	})
	byName := map[string]map[string][]Offer[T]{} // and then by publisher
	for _, o := range distinct(offers, maxName) {
		if byName[o.Name] == nil {
			byName[o.Name] = map[string][]Offer[T]{}
		}
		byName[o.Name][o.publisher()] = append(byName[o.Name][o.publisher()], o)
	}

	list := &List[T]{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		rivals := byName[name]
		publishers := slices.Sorted(maps.Keys(rivals))
		gone := func(publisher string) bool { return rivals[publisher][0].Skills[0].Publisher.Presence.Gone() }
		chosen := rivals[slices.MinFunc(publishers, func(a, b string) int {
			return cmp.Or(trueLast(a != self, b != self), trueLast(gone(a), gone(b)))
		})]
		if slices.ContainsFunc(publishers, func(p string) bool { return !rivals[p][0].isReplicaOf(chosen[0]) }) {
			list.Disputes = append(list.Disputes, Dispute{name, publishers})
		} else {
			list.Offers = append(list.Offers, chosen...)
		}
	}
	return list
}

// distinct joins each publisher's offers that are the same. Of those that differ and have one name
// and version, the first keeps the name, and the others get a mark that is made from a skill's id.
func distinct[T any](offers []Offer[T], maxName int) (all []Offer[T]) {
	type slot struct{ publisher, name, version string }
	type thing struct {
		slot
		content [sha256.Size]byte
	}
	taken, position := map[slot]bool{}, map[thing]int{}
	for _, o := range offers {
		this := thing{slot{o.publisher(), o.Name, o.Version}, o.Content}
		if i, seen := position[this]; seen {
			all[i].Skills = append(all[i].Skills, o.Skills...)
			continue
		}
		if taken[this.slot] {
			o.Name = Marked(o.Name, o.Skills[0].ID, maxName)
		}
		taken[this.slot], position[this] = true, len(all)
		all = append(all, o)
	}
	return all
}

// Marked returns an ASCII name with a hyphen and six hex digits, which are made from text, in at most maxName bytes.
func Marked(name, text string, maxName int) string {
	return fmt.Sprintf("%s-%.3x", strings.TrimRight(name[:min(len(name), maxName-7)], "-"), sha256.Sum256([]byte(text)))
}

func trueLast(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
