package access

import (
	"maps"
	"net/url"
	"reflect"
	"slices"

	"github.com/skillnode/skillnode/internal/upstream"
)

// OfferOf returns what the targets say of calling t's server, and the sources files that have a part in that.
// Only an entry that would call it in just the same way makes an offer. Any other that may name it sets a limit.
func OfferOf(t upstream.Target, all []upstream.Target) (offer, limit upstream.Offer, files []string) {
	for _, other := range all {
		stated := other.Offer()
		switch {
		case !stated.Stated || !names(other, t):
			continue
		case SameService(other, t):
			offer = offer.And(stated)
		default:
			limit = limit.And(stated)
		}
		for _, entry := range other.SourceEntries() {
			files = append(files, entry.File)
		}
	}
	return offer, limit, slices.Compact(files)
}

// SameService reports whether two targets give the same ids to the same tools of one server, and call it with the same credentials.
func SameService(t, other upstream.Target) bool {
	if t.Name != other.Name || t.Name != "" && t.OwnEntry().File != other.OwnEntry().File {
		return false
	}
	return !t.Unusable && !other.Unusable && t.Prefix == other.Prefix && t.Endpoint == other.Endpoint && names(t, other) &&
		reflect.DeepEqual(t.Tools, other.Tools) && maps.EqualFunc(t.Header, other.Header, slices.Equal) && userOf(t.URL) == userOf(other.URL)
}

func userOf(raw string) string {
	u, err := url.Parse(raw)
	if err != nil {
		return raw
	}
	return u.User.String()
}

// Narrowed returns what is left of an offer for a listing, given the offers of the others that may be its server.
// One with no skills cannot show that it is another server.
func (l *Listing) Narrowed(offer upstream.Offer, all []*Listing) upstream.Offer {
	for _, other := range all {
		narrows := other.Stated.Stated && other.Folder == "" && !offer.Within(other.Stated)
		if narrows && mayBeOneServer(l.Target, other.Target) && (len(other.Skills) == 0 || l.sharesSkillWith(other)) {
			offer = offer.And(other.Stated)
		}
	}
	return offer
}

func (l *Listing) sharesSkillWith(other *Listing) bool {
	texts := map[[2]string]bool{}
	for _, s := range other.Skills {
		texts[[2]string{s.Name, s.Description}] = true
	}
	return slices.ContainsFunc(l.Skills, func(s Skill) bool { return texts[[2]string{s.Name, s.Description}] })
}
