// Package choice picks among the publishers of one id. Trust comes first, then whether the skill can be
// called from here, then whether its publisher may be running, and chance spreads the load over the rest.
package choice

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/skillnode/skillnode/internal/trust/domain"
	"github.com/skillnode/skillnode/node/listing"
)

// OwnsID reports whether the verified domain of a skill's publisher owns its id.
func OwnsID(s listing.Skill) bool {
	return s.Publisher.VerifiedOrigin != "" && domain.Owns(s.Publisher.VerifiedOrigin, s.ID)
}

// Tier sorts the listings of an id, lowest first: its owners before others; within each,
// those that are out of reach last; and within those, those that are gone.
func Tier(ownsID bool, p listing.Publisher) (tier uint8) {
	if !ownsID {
		tier += 4
	}
	if p.OutOfReach {
		tier += 2
	}
	if p.Presence.Gone() {
		tier++
	}
	return tier
}

// Candidates returns, in Order, the listings of one id that may be taken for it: those of its owners, or else all if they
// are of one host or member, or anyone is set. It returns none where taking one would be a guess.
func Candidates(listings []listing.Skill, anyone bool) []listing.Skill {
	owners := slices.DeleteFunc(slices.Clone(listings), func(s listing.Skill) bool { return !OwnsID(s) })
	switch {
	case len(owners) > 0:
		return Order(owners)
	case AreOfOne(listings) || anyone:
		return Order(listings)
	}
	return nil
}

// AreOfOne reports whether there are listings, and all are known to be of one host, or of the holders of one reusable ticket.
func AreOfOne(listings []listing.Skill) bool {
	isOther := func(s listing.Skill) bool { return s.Publisher.MayHaveRivals || HostOf(s) != HostOf(listings[0]) }
	return len(listings) > 0 && !slices.ContainsFunc(listings, isOther)
}

// HostOf names whose a skill is. The holders of one reusable ticket share a name.
func HostOf(s listing.Skill) string { return cmp.Or(s.Publisher.Member, s.Publisher.PeerID) }

// Lot is a publisher's place among its equals, for one chooser. It spreads choosers over replicas.
func Lot(chooser, publisher string) uint64 {
	sum := sha256.Sum256([]byte(chooser + publisher))
	return binary.BigEndian.Uint64(sum[:])
}

// Steady is Order, but for one chooser the same each time, so that it goes on with the replica that it began with.
func Steady(listings []listing.Skill, chooser string) []listing.Skill {
	lot := func(s listing.Skill) uint64 { return Lot(chooser, s.Publisher.PeerID) }
	ordered := slices.SortedFunc(slices.Values(listings), func(a, b listing.Skill) int { return cmp.Compare(lot(a), lot(b)) })
	sortByDoubt(ordered)
	return ordered
}

// Dispute says why an id with so many listings has no Candidates.
func Dispute(id string, listings int) string {
	if listings == 1 {
		return fmt.Sprintf("a peer shares a private skill with the id %q, so a light node cannot ask which other publishers have it", id)
	}
	return fmt.Sprintf("%d publishers have the id %q", listings, id)
}

// Order returns equally trusted listings with the likeliest to be usable first, and equals shuffled.
func Order(listings []listing.Skill) []listing.Skill {
	ordered := slices.Clone(listings)
	rand.Shuffle(len(ordered), func(i, j int) { ordered[i], ordered[j] = ordered[j], ordered[i] })
	sortByDoubt(ordered)
	return ordered
}

// doubt is how much reason there is to think that a listing cannot be used.
type doubt int

const (
	none doubt = iota
	missedRenewal
	unreachable
	stopped
	outOfReach // added to one of the others
)

func sortByDoubt(listings []listing.Skill) {
	var latest time.Time // in place of the clock, which may not agree with the publishers'
	for _, s := range listings {
		if p := s.Publisher; !p.Presence.Gone() && p.RenewedAt.After(latest) {
			latest = p.RenewedAt
		}
	}
	slices.SortStableFunc(listings, func(a, b listing.Skill) int {
		return cmp.Compare(doubtOf(a.Publisher, latest), doubtOf(b.Publisher, latest))
	})
}

func doubtOf(p listing.Publisher, latestRenewal time.Time) doubt {
	switch {
	case p.OutOfReach:
		p.OutOfReach = false
		return outOfReach + doubtOf(p, latestRenewal)
	case p.Presence == listing.Stopped:
		return stopped
	case p.Presence == listing.Unreachable:
		return unreachable
	case p.Presence != listing.Connected && latestRenewal.Sub(p.RenewedAt) > max(0, p.ExpiresAt.Sub(p.RenewedAt)/3):
		return missedRenewal
	}
	return none
}
