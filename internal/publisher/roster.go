package publisher

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// A slot holds one skill. A mirrored link has its own, as a private skill may have the same id.
type slot struct {
	id       string
	mirrored bool
}

func (s *Skill) slot() slot { return slot{s.Record.ID, s.Record.Mirrored} }

// compareSkills is the order in which skills get room: mirrored links last, and else by id.
func compareSkills(a, b *Skill) int {
	switch {
	case a.Record.Mirrored == b.Record.Mirrored:
		return strings.Compare(a.Record.ID, b.Record.ID)
	case a.Record.Mirrored:
		return +1
	}
	return -1
}

// A quota holds skills to the limits on one publisher.
type quota struct {
	used         tree.Size
	keywordBytes int                   // beside used
	waiting      *btree.BTreeG[*Skill] // those that found no room
}

// size is what peers count.
func (q *quota) size() tree.Size { return q.used.Plus(tree.Size{EntryBytes: q.keywordBytes}) }

func newQuota() quota {
	return quota{waiting: btree.NewBTreeG(func(a, b *Skill) bool { return compareSkills(a, b) < 0 })}
}

// roster is the skills that the node lists, within the limits, and the pages of the public ones.
type roster struct {
	listed    map[slot]*Skill
	paths     map[string]string // of descriptor files, to their ids
	providers map[string]int    // how many public skills name each; "" counts those that lend the node no name
	pages     tree.Builder
	// Private skills have a quota of their own, or they could be noticed by the public ones that they crowd out.
	public, private quota
}

func newRoster() *roster {
	return &roster{
		listed: map[slot]*Skill{}, paths: map[string]string{}, providers: map[string]int{},
		public: newQuota(), private: newQuota(),
	}
}

func (r *roster) quotaOf(s *Skill) *quota {
	if s.private() {
		return &r.private
	}
	return &r.public
}

// replace empties both slots of each id, and lists as many of skills as fit. An
// edited skill keeps its place; after those, room goes to the ones that wait.
func (r *roster) replace(ids []string, skills []*Skill) (removed, added []*Skill) {
	var edited, fresh []*Skill
	for _, s := range slices.SortedFunc(slices.Values(skills), compareSkills) {
		if r.listed[s.slot()] != nil {
			edited = append(edited, s)
		} else {
			fresh = append(fresh, s)
		}
	}
	for _, id := range ids {
		removed = r.vacate(slot{id, false}, removed)
		removed = r.vacate(slot{id, true}, removed)
	}
	for _, s := range slices.Concat(edited, fresh) {
		if r.add(s) {
			added = append(added, s)
		} else {
			r.quotaOf(s).waiting.Set(s)
		}
	}
	for _, q := range []*quota{&r.public, &r.private} {
		// Stopping at the first that does not fit keeps a change's cost apart from how many wait.
		for s, ok := q.waiting.Min(); ok && r.add(s); s, ok = q.waiting.Min() {
			q.waiting.Delete(s)
			added = append(added, s)
		}
		for _, s := range r.crowdedOut(q) {
			plain := s.withoutKeywords()
			removed, added = r.vacate(s.slot(), removed), append(added, plain)
			r.add(plain)
		}
	}
	return removed, added
}

// crowdedOut returns the skills whose keywords must go, since peers count those as entries.
// It frees some room beyond what is needed, so that the next change need not sort again.
func (r *roster) crowdedOut(q *quota) (skills []*Skill) {
	const spare = 1 << 20
	excess := q.size().EntryBytes - tree.MaxEntryBytes
	if excess <= 0 {
		return nil
	}
	for _, s := range slices.Backward(slices.SortedFunc(maps.Values(r.listed), compareSkills)) {
		if r.quotaOf(s) == q && s.keywordBytes > 0 && excess > -spare {
			skills, excess = append(skills, s), excess-s.keywordBytes
		}
	}
	return skills
}

// add lists a skill in its empty slot, and reports whether there was room.
func (r *roster) add(s *Skill) bool {
	q := r.quotaOf(s)
	if q.used.Plus(s.size).Check() != nil {
		return false
	}
	q.used, r.listed[s.slot()] = q.used.Plus(s.size), s
	q.keywordBytes += s.keywordBytes
	r.pages.Add(s.Record)
	r.countProvider(s, +1)
	if s.Descriptor != nil && s.source.Path != "" {
		r.paths[s.source.Path] = s.Record.ID
	}
	return true
}

// vacate empties a slot, and appends the skill that it listed, if any, to removed.
func (r *roster) vacate(at slot, removed []*Skill) []*Skill {
	s := r.listed[at]
	if s == nil {
		key := &Skill{Skill: tree.Skill{Record: &tree.Record{Entry: skill.Entry{ID: at.id}, Mirrored: at.mirrored}}}
		r.public.waiting.Delete(key)
		r.private.waiting.Delete(key)
		return removed
	}
	q := r.quotaOf(s)
	q.used, q.keywordBytes = q.used.Minus(s.size), q.keywordBytes-s.keywordBytes
	delete(r.listed, at)
	r.pages.Remove(s.Record)
	r.countProvider(s, -1)
	delete(r.paths, s.source.Path)
	return append(removed, s)
}

func (r *roster) countProvider(s *Skill, delta int) {
	if s.private() {
		return
	}
	name := s.source.Provider.Name
	if s.Record.Mirrored {
		name = ""
	}
	r.providers[name] += delta
	if r.providers[name] == 0 {
		delete(r.providers, name)
	}
}

// checkRoom names the limit that listing all of skills would pass.
func (r *roster) checkRoom(skills []*Skill) error {
	used := map[*quota]tree.Size{&r.public: r.public.used, &r.private: r.private.used}
	for _, s := range skills {
		if old := r.listed[s.slot()]; old != nil {
			used[r.quotaOf(old)] = used[r.quotaOf(old)].Minus(old.size)
		}
		used[r.quotaOf(s)] = used[r.quotaOf(s)].Plus(s.size)
	}
	return errors.Join(used[&r.public].Check(), used[&r.private].Check())
}

// soleProvider returns the provider that every public skill names, or "". Any other would get credit for what is not theirs.
func (r *roster) soleProvider() (name string) {
	if len(r.providers) != 1 {
		return ""
	}
	for provider := range r.providers {
		name = provider
	}
	return strings.ToValidUTF8(name[:min(len(name), tree.MaxNameSize)], "")
}

// problems reports the skills that found no room.
func (r *roster) problems() (problems []problem.Problem) {
	for _, q := range []*quota{&r.public, &r.private} {
		var limit error // one that would fit waits behind one that does not
		for _, s := range q.waiting.Items() {
			limit = cmp.Or(q.used.Plus(s.size).Check(), limit)
			problems = append(problems, notPublished(s.source, limit))
		}
	}
	return problems
}

func notPublished(s *source.Skill, cause error) problem.Problem {
	if s.Path != "" {
		return problem.New(problem.File, s.Path, "%q: %v", s.ID, cause)
	}
	return problem.New(problem.Skill, s.ID, "%v", cause)
}
