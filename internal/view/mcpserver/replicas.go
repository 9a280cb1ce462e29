package mcpserver

import (
	"cmp"
	"slices"

	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// likeness is what replicas have in common. It holds the verified origin because
// anyone can copy an entry, and a copy must not pass for a verified publisher's.
type likeness struct {
	entry          skill.Entry
	verifiedOrigin string
	mirrored       bool
}

func likenessOf(s listing.Skill) likeness {
	if !s.Link {
		s.DescriptorURL = "" // it names the publisher, so no two replicas share it
	}
	return likeness{s.Entry, s.Publisher.VerifiedOrigin, s.Mirrored}
}

// fold summarizes the listings of one id, each set of replicas once.
func fold(listings []listing.Skill) []summary {
	var sets [][]listing.Skill
	place := map[likeness]int{}
	for _, s := range byTrust(listings) {
		i, seen := place[likenessOf(s)]
		if !seen {
			i = len(sets)
			place[likenessOf(s)] = i
			sets = append(sets, nil)
		}
		sets[i] = append(sets[i], s)
	}
	summaries := make([]summary, len(sets))
	for i, replicas := range sets {
		// The last to renew is the likeliest to be up.
		freshest := slices.MaxFunc(replicas, func(a, b listing.Skill) int { return a.Publisher.RenewedAt.Compare(b.Publisher.RenewedAt) })
		summaries[i] = summarize(freshest, len(replicas))
	}
	return summaries
}

func countReplicas(of listing.Skill, listings []listing.Skill) int {
	n := 0
	for _, s := range listings {
		if likenessOf(s) == likenessOf(of) {
			n++
		}
	}
	return n
}

// byTrust puts the id's owner first and other verified publishers next,
// so that a limit cuts off impostors before them.
func byTrust(listings []listing.Skill) []listing.Skill {
	return slices.SortedStableFunc(slices.Values(listings), func(a, b listing.Skill) int { return cmp.Compare(trust(b), trust(a)) })
}

func trust(s listing.Skill) int {
	switch {
	case ownsID(s):
		return 2
	case verified(s):
		return 1
	}
	return 0
}
