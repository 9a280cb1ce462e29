package publisher

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/internal/source/folder"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// A slot holds one skill. Mirrored links have their own, so that a private skill
// with the same id does not give itself away by displacing one.
type slot struct {
	id       string
	mirrored bool
}

func (s *Skill) slot() slot { return slot{s.Record.ID, s.Record.Mirrored} }

// rejection is a valid skill that cannot be published as the node is set up.
type rejection struct {
	source    *source.Skill
	cause     error
	overLimit bool // and so worth another try when any skill goes
}

// SetFiles makes the skills folder's contents the truth for their ids. readErr is what kept part of it from being read.
func (p *Publisher) SetFiles(files folder.Contents, readErr error) {
	p.changing.Lock()
	defer p.changing.Unlock()
	ids := slices.Concat(differing(p.files.Skills, files.Skills), differing(p.files.HeldBack, files.HeldBack))
	p.files = files
	p.relist(ids, nil)
	p.noteFiles(readErr)
}

func differing[V comparable](before, after map[string]V) (ids []string) {
	for id := range before {
		if _, ok := after[id]; !ok {
			ids = append(ids, id)
		}
	}
	for id, value := range after {
		if before[id] != value {
			ids = append(ids, id)
		}
	}
	return ids
}

// sourceOf picks what fills a slot: a file before a stored skill, and a mirror's link unless one of those is public.
func (p *Publisher) sourceOf(at slot) *source.Skill {
	own := p.stored[at.id].skill
	if p.fileOf(at.id) != "" {
		own = p.files.Skills[at.id]
	}
	switch {
	case !at.mirrored:
		return own
	case own == nil || own.Access == skill.Private:
		return p.mirrors.find(at.id)
	}
	return nil
}

// fileOf returns the file that owns an id, whether or not it is fit to publish.
func (p *Publisher) fileOf(id string) string {
	if s := p.files.Skills[id]; s != nil {
		return s.Path
	}
	return p.files.HeldBack[id]
}

// relist brings some ids in line with their sources, in one step for readers.
// Those in prepared are ready already.
func (p *Publisher) relist(ids []string, prepared map[string]*Skill) {
	if len(ids) == 0 {
		return
	}
	slots := p.slotsToFill(ids)
	var removed, added []*Skill
	for _, at := range slots {
		if old := p.listed[at]; old != nil {
			p.account(old, -1)
			removed = append(removed, old)
		}
	}
	rejected := map[slot]rejection{}
	for _, at := range slots {
		src := p.sourceOf(at)
		if src == nil {
			continue
		}
		s, err := prepared[at.id], error(nil)
		if s == nil || at.mirrored {
			s, err = p.prepare(src, at.mirrored)
		}
		if err != nil {
			rejected[at] = rejection{source: src, cause: err}
		} else if err := p.sizeOf(s).Plus(s.size).Check(); err != nil {
			rejected[at] = rejection{source: src, cause: err, overLimit: true}
		} else {
			p.account(s, +1)
			added = append(added, s)
		}
	}
	p.show(slots, removed, added, rejected)
}

// slotsToFill adds to those of ids the slots that were over a limit. Those already
// listed come first and keep their place; the rest go by id, the same on every start.
func (p *Publisher) slotsToFill(ids []string) (slots []slot) {
	for _, id := range ids {
		slots = append(slots, slot{id: id})
		if p.cfg.Mirrors > 0 {
			slots = append(slots, slot{id, true})
		}
	}
	for at, r := range p.rejected {
		if r.overLimit {
			slots = append(slots, at)
		}
	}
	rank := func(at slot) (rank int) {
		if p.listed[at] == nil {
			rank += 2
		}
		if at.mirrored {
			rank++
		}
		return rank
	}
	slices.SortFunc(slots, func(a, b slot) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a.id, b.id)) })
	return slices.Compact(slots)
}

// sizeOf returns the total that s counts towards. Private skills have their own,
// or they could be noticed by the public ones that they crowd out.
func (p *Publisher) sizeOf(s *Skill) *tree.Size {
	if s.Record.Access == skill.Private {
		return &p.privateSize
	}
	return &p.publicSize
}

// account adds a skill to the tree and the totals, or with sign -1 takes it out.
func (p *Publisher) account(s *Skill, sign int) {
	if size := p.sizeOf(s); sign > 0 {
		*size = size.Plus(s.size)
		p.builder.Add(s.Record)
	} else {
		*size = size.Minus(s.size)
		p.builder.Remove(s.Record)
	}
	if name := s.source.Provider.Name; s.Record.Access != skill.Private && !s.Record.Mirrored {
		if p.providers[name] += sign; p.providers[name] == 0 {
			delete(p.providers, name)
		}
	}
}

func (p *Publisher) show(slots []slot, removed, added []*Skill, rejected map[slot]rejection) {
	p.mu.Lock()
	for _, at := range slots {
		delete(p.rejected, at)
	}
	maps.Copy(p.rejected, rejected)
	for _, s := range removed {
		delete(p.listed, s.slot())
		delete(p.paths, s.source.Path)
	}
	for _, s := range added {
		p.listed[s.slot()] = s
		if s.Descriptor != nil && s.source.Path != "" {
			p.paths[s.source.Path] = s.Record.ID
		}
	}
	if name := p.chooseName(); name != p.name {
		p.name = name
		p.revision.Add(1)
	}
	p.mu.Unlock()

	p.cfg.Catalog.Update(p.asListed(), recordsOf(removed), recordsOf(added))
	isPrivate := func(s *Skill) bool { return s.Record.Access == skill.Private }
	if slices.ContainsFunc(removed, isPrivate) || slices.ContainsFunc(added, isPrivate) {
		p.cfg.OnPrivate()
	}
	p.issuer.stale = true
	p.issueIfDue(p.cfg.Now())
	p.wake.Raise() // for a head that had to wait, and for a new lease
}

func recordsOf(skills []*Skill) []*tree.Record {
	records := make([]*tree.Record, len(skills))
	for i, s := range skills {
		records[i] = s.Record
	}
	return records
}

func (p *Publisher) asListed() listing.Publisher {
	return listing.Publisher{
		PeerID: p.cfg.ID.String(), Name: p.name, ClaimedURL: p.cfg.PublicURL,
		RenewedAt: p.issuer.renewedAt, ExpiresAt: p.issuer.renewedAt.Add(p.cfg.TTL),
	}
}

// chooseName falls back on the provider that most public skills name, and then on the peer id.
func (p *Publisher) chooseName() string {
	name, most := p.cfg.Name, 0
	if name != "" {
		return name
	}
	for provider, count := range p.providers {
		if provider != "" && (count > most || (count == most && provider < name)) {
			name, most = provider, count
		}
	}
	if name == "" {
		id := p.cfg.ID.String()
		return id[len(id)-8:] // ids all start alike
	}
	return strings.ToValidUTF8(name[:min(len(name), tree.MaxNameSize)], "")
}
