package follow

import (
	"slices"

	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/internal/upstream/access"
)

// An offering is what the files offer of one server, before the owner has seen it.
type offering struct {
	// Offer is made by the entries for the server, and Limit by those that only may mean it.
	Offer upstream.Offer `json:"offer"`
	Limit upstream.Offer `json:"limit"`
	Files []string       `json:"files"` // that have a part in either
}

// stated returns the narrowest that any entry says.
func (o offering) stated() upstream.Offer { return o.Offer.And(o.Limit) }

// resolve applies Config.AllowCalls where no entry for the server says anything.
func (s *Source) resolve(o offering) upstream.Offer {
	usual := upstream.NewOffer(nil, nil)
	if s.cfg.AllowCalls {
		usual = upstream.NewOffer(upstream.Everyone(), nil)
	}
	return o.Offer.Or(usual).And(o.Limit)
}

// offerKey is the same for the edited forms of a server's entry.
func (f *follower) offerKey() string {
	t := f.target
	if t.Entries == nil {
		return upstream.Digest(t.URL)
	}
	return upstream.Digest(t.OwnEntry().Key, t.Prefix)
}

// reviewOffers works out what the files ask for. It goes by whole servers and not by entries, since taking an entry
// away can widen an offer too. It must come before approvals.review, which notes the files as followed.
func (s *Source) reviewOffers() {
	var stating []upstream.Target
	for _, a := range s.arguments {
		for _, t := range a.loaded.Targets {
			if t.Offer().Stated {
				stating = append(stating, t)
			}
		}
	}
	trusted := map[string]bool{}
	isUntrusted := func(file string) bool {
		if _, asked := trusted[file]; !asked {
			trusted[file] = !s.approvals.Files[upstream.Digest(file)] || s.trusts(file)
		}
		return !trusted[file]
	}
	for _, f := range s.followers() {
		if f.target.URL == "" && f.target.Command == nil {
			continue
		}
		f.asked.Offer, f.asked.Limit, f.asked.Files = access.OfferOf(f.target, stating)
		files := slices.Concat(f.asked.Files, s.approvals.Offers[f.offerKey()].Files)
		if !f.target.Unusable && (!s.offerWaits(f) || !slices.ContainsFunc(files, isUntrusted)) {
			s.approveOffer(f)
		}
	}
}

func (s *Source) approvedOffer(f *follower) upstream.Offer {
	return s.resolve(s.approvals.Offers[f.offerKey()])
}

func (s *Source) offerWaits(f *follower) bool { return !s.resolve(f.asked).Within(s.approvedOffer(f)) }

func (s *Source) approveOffer(f *follower) {
	if f.asked.stated().Stated {
		s.approvals.Offers[f.offerKey()] = f.asked
	} else {
		delete(s.approvals.Offers, f.offerKey())
	}
}

// offerOf returns what is both asked for and approved.
func (s *Source) offerOf(f *follower) upstream.Offer {
	return s.resolve(f.asked).And(s.approvedOffer(f))
}

// assignLines has the first follower of each offered server take the calls, so that one that is named twice has one state.
func (s *Source) assignLines(followers []*follower) {
	var running []*follower
	for _, f := range followers {
		f.runner = nil
		if f.active && f.folder == nil && !s.offerOf(f).IsEmpty() {
			i := slices.IndexFunc(running, func(first *follower) bool { return access.SameService(first.target, f.target) })
			if i < 0 {
				i = len(running)
				running = append(running, f)
			}
			f.runner = running[i]
		}
		f.line.setWanted(f.runner == f)
	}
}

// whyNotOffered is about an agent that the owner meant to offer.
func (s *Source) whyNotOffered(f *follower) string {
	switch {
	case f.runner == nil:
		return ""
	case f.state.uncallable != "":
		return f.state.uncallable
	case f.state.isAgent && len(s.offerOf(f).All) == 0:
		return `an agent does not say that it only reads; "call" offers it, and "call_read_only" does not`
	}
	return ""
}
