package follow

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/internal/base/plain"
	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/node/source"
)

// A request is something that waits for the owner, and how to grant it.
type request struct {
	source.Request
	grant func()
}

// Requests implements source.Approver.
func (s *Source) Requests() (all []source.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.requests() {
		all = append(all, r.Request)
	}
	return all
}

// Approve implements source.Approver.
func (s *Source) Approve(names []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.requests() {
		if slices.Contains(names, r.Name) {
			r.grant()
		}
	}
	s.schedule()
	s.decide()
	return s.save()
}

func (s *Source) requests() []request {
	all := slices.Concat(s.waitingEntries(), s.waitingOffers())
	for _, v := range s.verdicts {
		if v.Asked != "" {
			change := fmt.Sprintf("was %s, and would now be %s", v.Access, v.Asked)
			all = append(all, request{source.Request{Name: v.ID, Source: v.Listing.Shown, Change: change}, func() { s.book.Widen(v) }})
		}
	}
	return all
}

// waitingEntries has each entry once, with all that it leads to.
func (s *Source) waitingEntries() (all []request) {
	position := map[string]int{}
	for _, f := range s.followers() {
		for _, e := range f.target.Entries {
			change := s.approvals.change(e)
			if change == "" || f.target.Unusable {
				continue
			}
			key := upstream.Digest(e)
			i, seen := position[key]
			if !seen {
				i = len(all)
				position[key] = i
				waiting := source.Request{Name: shownName(e), Source: e.File, Change: change}
				all = append(all, request{waiting, func() { s.approvals.approve(e) }})
			}
			s.addTarget(&all[i], f)
		}
	}
	return all
}

// waitingOffers has the servers whose entries are approved, and whose offers are not. Each goes by the source that names it.
func (s *Source) waitingOffers() (all []request) {
	for _, f := range s.followers() {
		if f.withheld || !s.offerWaits(f) {
			continue
		}
		waiting := source.Request{Name: f.name, Source: f.name, Change: "would offer " + s.resolve(f.asked).String()}
		if entries := f.target.SourceEntries(); len(entries) > 0 {
			waiting.Name, waiting.Source = shownName(entries[len(entries)-1]), entries[len(entries)-1].File
		} else if f.target.Name != "" {
			waiting.Name, waiting.Source = f.target.Name, f.target.OwnEntry().File
		}
		i := slices.IndexFunc(all, func(r request) bool {
			return r.Name == waiting.Name && r.Source == waiting.Source && r.Change == waiting.Change
		})
		if i < 0 {
			i = len(all)
			all = append(all, request{waiting, func() {}})
		}
		s.addTarget(&all[i], f)
	}
	return all
}

// addTarget shows a follower in a request. If its offer waits, the request shows and grants that too.
func (s *Source) addTarget(r *request, f *follower) {
	shown := describe(f.target)
	if s.offerWaits(f) {
		shown += " (offers " + s.resolve(f.asked).String() + ")"
		grant := r.grant
		r.grant = func() {
			grant()
			s.approveOffer(f)
		}
	}
	r.Targets = append(r.Targets, shown)
}

// shownName takes care with a sources file's entry, which is named by a URL or a path.
func shownName(e upstream.Entry) string {
	if strings.Contains(e.Name, "://") {
		return convert.NewSource(upstream.Target{URL: e.Name}).Shown
	}
	return e.Name
}

// describe says what following a target would run or read, less its secrets.
func describe(t upstream.Target) string {
	src := convert.NewSource(t)
	if t.Command == nil {
		return cmp.Or(t.Folder, src.Shown)
	}
	var words []string
	for _, name := range slices.Sorted(maps.Keys(t.Command.Env)) {
		words = append(words, name+"="+plain.Hidden)
	}
	return src.Clean(strings.Join(slices.Concat(words, []string{t.Command.Program}, t.Command.Args), " "))
}
