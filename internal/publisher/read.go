package publisher

import (
	"fmt"
	"maps"
	"slices"

	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/node/source"
)

// Get returns the skill with that id, or nil. It passes over mirrored links.
func (p *Publisher) Get(id string) *Skill {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.roster.listed[slot{id: id}]
}

// IDAt returns the id of the skill published from that path of the skills folder.
func (p *Publisher) IDAt(path string) (id string, ok bool) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	id, ok = p.roster.paths[path]
	return id, ok
}

// Private returns the private skills by id.
func (p *Publisher) Private() map[string]*Skill {
	p.mu.RLock()
	defer p.mu.RUnlock()
	private := map[string]*Skill{}
	for at, s := range p.roster.listed {
		if s.private() {
			private[at.id] = s
		}
	}
	return private
}

// OfferedTo returns, in order, every name in the offers of the listed skills.
func (p *Publisher) OfferedTo() []string {
	p.mu.RLock()
	defer p.mu.RUnlock()
	names := map[string]bool{}
	for _, s := range p.roster.listed {
		for _, name := range s.source.OfferedTo {
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// Name returns the provider name that the node goes by.
func (p *Publisher) Name() string {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.name
}

// Revision moves when the node's index would differ for a reason that the catalog does not see.
func (p *Publisher) Revision() uint64 { return p.revision.Load() }

// Sources says how each source is doing, in order of precedence. It leaves out the stored skills if there are none.
func (p *Publisher) Sources() (all []source.Status) {
	p.changing.Lock()
	defer p.changing.Unlock()
	for _, l := range p.layers {
		switch {
		case l.parts != nil:
			all = append(all, l.parts...)
		case l.source != p.cfg.Stored || len(l.skills) > 0:
			status := source.Status{Name: l.source.Name(), Skills: len(l.skills)}
			if i := slices.IndexFunc(l.problems, func(p problem.Problem) bool { return p.Kind == problem.Mirror }); i >= 0 {
				status.Error = l.problems[i].Message
			}
			all = append(all, status)
		}
	}
	return all
}

// Notes lists what is no fault, but may not be what the owner meant. They may name private skills.
func (p *Publisher) Notes() []problem.Problem {
	p.mu.RLock()
	defer p.mu.RUnlock()
	var ids []string
	for at, s := range p.roster.listed {
		if s.Record.HostOnly && s.Record.Offer == nil {
			ids = append(ids, at.id)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	which := fmt.Sprintf("%q is", slices.Min(ids))
	if len(ids) > 1 {
		which = fmt.Sprintf("%q and %d more are", slices.Min(ids), len(ids)-1)
	}
	return []problem.Problem{problem.New(problem.HostOnly, "", "%s host-only: other hosts cannot reach a loopback endpoint or a local command; "+
		"in a team or a keyed network, offer followed ones with --allow-calls; or "+
		`give an address that they can reach as "endpoint" in a sources file, as import --endpoint, or in the descriptor`, which)}
}

// Problems lists what is not published as its owner meant it. They may name private skills.
func (p *Publisher) Problems() []problem.Problem {
	p.changing.Lock()
	defer p.changing.Unlock()
	problems := slices.Concat(p.roster.problems(), p.issuer.problems(p.cfg.ID.String(), p.cfg.Now()), p.unsigned(p.roster.listed))
	for _, l := range p.layers {
		problems = append(problems, l.problems...)
	}
	return slices.AppendSeq(slices.AppendSeq(problems, maps.Values(p.unlisted)), maps.Values(p.hidden))
}
