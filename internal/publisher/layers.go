package publisher

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// A layer is what one source last reported.
type layer struct {
	source    source.Source
	skills    map[string]*source.Skill
	heldBack  map[string]string
	doubted   map[string][]*source.Skill // what is known of those
	suspended []string
	problems  []problem.Problem
	parts     []source.Status
	expires   time.Time // of the whole snapshot; zero is never
	nextEnd   time.Time // no skill ends before it; zero if none does
}

// replace takes a snapshot, and returns the ids that it changed.
func (l *layer) replace(snapshot source.Snapshot) (changed []string) {
	before := *l
	*l = layer{
		source: l.source, skills: make(map[string]*source.Skill, len(snapshot.Skills)),
		heldBack: map[string]string{}, doubted: map[string][]*source.Skill{}, suspended: snapshot.Suspended,
		problems: slices.Clone(snapshot.Problems), parts: snapshot.Parts, expires: snapshot.Expires,
	}
	maps.Copy(l.heldBack, snapshot.HeldBack)
	for _, s := range snapshot.Skills {
		if other := l.skills[s.ID]; other != nil && !other.Equal(s) {
			l.forget([]string{s.ID})
			l.heldBack[s.ID], l.doubted[s.ID] = s.Path, []*source.Skill{other}
			l.problems = append(l.problems, problem.New(problem.Skill, s.ID, "it is held back, since %s has the id twice", l.source.Name()))
		}
		if _, held := l.heldBack[s.ID]; held {
			l.doubted[s.ID] = append(l.doubted[s.ID], s)
		} else {
			l.put(s)
		}
	}
	// The few that are held back are simply looked at again each time.
	changed = differing(before.skills, l.skills)
	return slices.AppendSeq(slices.AppendSeq(changed, maps.Keys(before.heldBack)), maps.Keys(l.heldBack))
}

func differing(before, after map[string]*source.Skill) (ids []string) {
	for id := range before {
		if after[id] == nil {
			ids = append(ids, id)
		}
	}
	for id, s := range after {
		if !s.Equal(before[id]) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (l *layer) put(s *source.Skill) {
	l.skills[s.ID] = s
	l.nextEnd = earlier(l.nextEnd, l.endOf(s))
}

// forget drops all that the layer has under some ids.
func (l *layer) forget(ids []string) {
	for _, id := range ids {
		if _, held := l.heldBack[id]; held {
			l.problems = slices.DeleteFunc(slices.Clone(l.problems), func(p problem.Problem) bool { return p.Subject == id })
		}
		delete(l.skills, id)
		delete(l.heldBack, id)
		delete(l.doubted, id)
	}
}

// expire drops the skills whose time is over, and returns their ids.
func (l *layer) expire(now time.Time) (ended []string) {
	if l.nextEnd.IsZero() || now.Before(l.nextEnd) {
		return nil
	}
	l.nextEnd = time.Time{}
	for id, s := range l.skills {
		if end := l.endOf(s); end.IsZero() || now.Before(end) {
			l.nextEnd = earlier(l.nextEnd, end)
		} else {
			ended = append(ended, id)
		}
	}
	l.forget(ended)
	return ended
}

// endOf goes by the wall clock, as the node would after a restart.
func (l *layer) endOf(s *source.Skill) time.Time { return earlier(l.expires, s.LeaseEnd).Round(0) }

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (l *layer) isPending() bool {
	return slices.ContainsFunc(l.parts, func(part source.Status) bool { return part.Pending })
}

func (l *layer) has(id string) bool {
	_, held := l.heldBack[id]
	return held || l.skills[id] != nil
}

// versions returns all that the layer knows of an id, published or not.
func (l *layer) versions(id string) []*source.Skill {
	if s := l.skills[id]; s != nil {
		return []*source.Skill{s}
	}
	return l.doubted[id]
}

// place says in words where the layer has an id.
func (l *layer) place(id string) string {
	path := l.heldBack[id]
	if s := l.skills[id]; s != nil {
		path = s.Path
	}
	if path == "" {
		return l.source.Name()
	}
	return fmt.Sprintf("the file %q in %s", path, l.source.Name())
}

// layers are in order of precedence.
type layers []*layer

// A resolution is what the sources publish between them under one id.
type resolution struct {
	owner  *layer        // the first that has the id, mirrors aside; nil if none has
	own    *source.Skill // the owner's; nil if it holds the id back
	hidden *layer        // the next that has the id, if any
	// mirrored is the first mirrored link. It gives way to a skill that everyone sees, but not
	// to a private one, which would give itself away by displacing it.
	mirrored *source.Skill
}

// resolve is the one place where a clash between sources is settled.
func (ls layers) resolve(id string) (r resolution) {
	for _, l := range ls {
		switch s := l.skills[id]; {
		case !l.has(id):
		case s != nil && s.Mirrored:
			r.mirrored = cmp.Or(r.mirrored, s)
		case r.owner == nil:
			r.owner, r.own = l, s
		default:
			r.hidden = cmp.Or(r.hidden, l)
		}
	}
	if r.own != nil && r.own.Access != skill.Private {
		r.mirrored = nil
	}
	return r
}

// first returns the first layer that has an id, or nil.
func (ls layers) first(id string) *layer {
	if i := slices.IndexFunc(ls, func(l *layer) bool { return l.has(id) }); i >= 0 {
		return ls[i]
	}
	return nil
}

// holding returns the layer that a resolved skill came from.
func (ls layers) holding(s *source.Skill) *layer {
	return ls[slices.IndexFunc(ls, func(l *layer) bool { return l.skills[s.ID] == s })]
}
