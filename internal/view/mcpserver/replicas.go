package mcpserver

import (
	"cmp"
	"slices"

	"github.com/skillnode/skillnode/internal/choice"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// likeness is what replicas have in common. It holds the verified origin because
// anyone can copy an entry, and a copy must not pass for a verified publisher's.
// It holds the host of a skill that is called there, since each has its own state.
type likeness struct {
	entry          skill.Entry
	verifiedOrigin string
	mirrored       bool
	host           string
}

func likenessOf(s listing.Skill) likeness {
	if !s.Link {
		s.DescriptorURL = "" // it names the publisher, so no two replicas share it
	}
	l := likeness{entry: s.Entry, verifiedOrigin: s.Publisher.VerifiedOrigin, mirrored: s.Mirrored}
	if s.Callable {
		l.host = choice.HostOf(s)
	}
	return l
}

// replicaSets groups the listings of one id, and orders both the sets and each of them.
func replicaSets(listings []listing.Skill) (sets [][]listing.Skill) {
	place := map[likeness]int{}
	for _, s := range listings {
		i, seen := place[likenessOf(s)]
		if !seen {
			i = len(sets)
			place[likenessOf(s)] = i
			sets = append(sets, nil)
		}
		sets[i] = append(sets[i], s)
	}
	for i := range sets {
		sets[i] = choice.Order(sets[i])
	}
	sortSets(sets)
	return sets
}

// sortSets orders the sets of one id by their first listings: by trust, and then those that are out of reach or gone last.
func sortSets(sets [][]listing.Skill) {
	tier := func(s listing.Skill) uint8 { return choice.Tier(choice.OwnsID(s), s.Publisher) }
	slices.SortStableFunc(sets, func(a, b []listing.Skill) int {
		return cmp.Or(cmp.Compare(trust(b[0]), trust(a[0])), cmp.Compare(tier(a[0]), tier(b[0])))
	})
}

// otherReplicas returns the rest of a skill's set, in order.
func otherReplicas(of listing.Skill, listings []listing.Skill) []listing.Skill {
	return choice.Order(slices.DeleteFunc(slices.Clone(listings), func(s listing.Skill) bool {
		return s.Publisher.PeerID == of.Publisher.PeerID || likenessOf(s) != likenessOf(of)
	}))
}

// byTrust puts the id's owner first and other verified publishers next,
// so that a limit cuts off impostors before them.
func byTrust(listings []listing.Skill) []listing.Skill {
	return slices.SortedStableFunc(slices.Values(listings), func(a, b listing.Skill) int { return cmp.Compare(trust(b), trust(a)) })
}

func trust(s listing.Skill) int {
	switch {
	case choice.OwnsID(s):
		return 2
	case verified(s):
		return 1
	}
	return 0
}
