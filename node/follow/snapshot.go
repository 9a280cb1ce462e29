package follow

import (
	"slices"

	"github.com/skillnode/skillnode/internal/upstream/access"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// decide has the book judge what the followers have now, and returns the listing of each.
func (s *Source) decide() (listings []*access.Listing) {
	for _, f := range s.followers() {
		listings = append(listings, f.listing())
	}
	s.verdicts = s.book.Decide(listings)
	s.offerSkills(listings)
	return listings
}

// snapshot stores what it publishes before anyone sees it.
func (s *Source) snapshot() source.Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	snapshot := source.Snapshot{Parts: []source.Status{}}
	report := func(kind problem.Kind, subject, format string, args ...any) {
		snapshot.Problems = append(snapshot.Problems, problem.New(kind, subject, format, args...))
	}
	listings, published := s.decide(), map[*access.Listing]int{}
	if err := s.save(); err != nil {
		report(problem.Source, "", "%v", err)
	}
	for _, v := range s.verdicts {
		if v.Published {
			named := *v.Skill
			named.Part = v.Listing.Shown
			snapshot.Skills = append(snapshot.Skills, &named)
			published[v.Listing]++
		} else {
			snapshot.Suspended = append(snapshot.Suspended, skill.Lineage(v.ID))
		}
		if v.Trouble != "" {
			report(problem.Skill, v.ID, "%s", v.Trouble)
		}
	}
	for i, f := range s.followers() {
		if f.withheld {
			continue
		}
		snapshot.Parts = append(snapshot.Parts, source.Status{
			Name: f.name, Skills: published[listings[i]], Pending: !f.state.checked, Error: f.state.err, Notes: f.state.notes,
		})
		snapshot.Suspended = append(snapshot.Suspended, f.state.broken...)
		if f.state.err != "" {
			report(problem.Source, f.name, "%s", f.state.err)
		}
		if why := s.whyNotOffered(f); why != "" {
			report(problem.Source, f.name, "it is not offered, since %s", why)
		}
		for _, remark := range f.state.skipped {
			report(problem.Skill, f.name, "skipped %s", remark)
		}
	}
	for _, a := range s.arguments {
		for _, fault := range a.faults {
			report(problem.Source, "", "%v", fault)
		}
		for _, note := range a.loaded.Notes {
			report(problem.Source, "", "%v", note)
		}
	}
	for _, r := range slices.Concat(s.waitingEntries(), s.waitingOffers()) {
		report(problem.Source, "", "%s: %s %s, and waits for skillnode approve", r.Source, r.Name, r.Change)
	}
	return snapshot
}
