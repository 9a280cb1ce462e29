package publisher

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/folder"
	"github.com/skillnode/skillnode/internal/source"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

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

// SetMirror replaces the links from the mirror with that number. An earlier mirror wins an id.
func (p *Publisher) SetMirror(number int, index *skill.Index) {
	p.changing.Lock()
	defer p.changing.Unlock()
	for len(p.mirrors) <= number {
		p.mirrors = append(p.mirrors, nil)
	}
	links := map[string]*source.Skill{}
	if index != nil {
		for _, link := range source.Skills(index) {
			links[link.ID] = link
		}
	}
	ids := differing(p.mirrors[number], links)
	p.mirrors[number] = links
	p.relist(ids, nil)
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

// sourceOf picks what an id stands for: a file before a stored skill before a mirror's.
func (p *Publisher) sourceOf(id string) (s *source.Skill, mirrored bool) {
	if p.fileOf(id) != "" {
		return p.files.Skills[id], false
	}
	if stored, ok := p.stored[id]; ok {
		return stored.skill, false
	}
	for _, links := range p.mirrors {
		if link := links[id]; link != nil {
			return link, true
		}
	}
	return nil, false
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
	for id, r := range p.rejected {
		if r.overLimit {
			ids = append(ids, id)
		}
	}
	// Those already listed keep their place at a limit; the rest go by id, the same on every start.
	slices.SortFunc(ids, func(a, b string) int {
		return cmp.Or(cmp.Compare(p.newness(a), p.newness(b)), strings.Compare(a, b))
	})
	ids = slices.Compact(ids)

	var removed, added []*Skill
	for _, id := range ids {
		if old := p.listed[id]; old != nil {
			p.account(old, -1)
			removed = append(removed, old)
		}
	}
	rejected := map[string]rejection{}
	for _, id := range ids {
		src, mirrored := p.sourceOf(id)
		if src == nil {
			continue
		}
		s, err := prepared[id], error(nil)
		if s == nil {
			s, err = p.prepare(src, mirrored)
		}
		if err != nil {
			rejected[id] = rejection{source: src, cause: err}
		} else if err := p.sizeOf(s).Plus(s.size).Check(); err != nil {
			rejected[id] = rejection{source: src, cause: err, overLimit: true}
		} else {
			p.account(s, +1)
			added = append(added, s)
		}
	}
	p.show(ids, removed, added, rejected)
}

func (p *Publisher) newness(id string) int {
	if p.listed[id] != nil {
		return 0
	}
	return 1
}

// sizeOf returns the total that s counts towards. Private skills have their own,
// or they could be noticed by the public ones that they crowd out.
func (p *Publisher) sizeOf(s *Skill) *tree.Size {
	if s.Record.Access == skill.Private {
		return &p.secretSize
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

func (p *Publisher) show(ids []string, removed, added []*Skill, rejected map[string]rejection) {
	p.mu.Lock()
	for _, id := range ids {
		delete(p.rejected, id)
	}
	maps.Copy(p.rejected, rejected)
	for _, s := range removed {
		delete(p.listed, s.Record.ID)
		delete(p.paths, s.source.Path)
	}
	for _, s := range added {
		p.listed[s.Record.ID] = s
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

func (p *Publisher) asListed() catalog.Publisher {
	return catalog.Publisher{
		ID: p.cfg.ID.String(), Name: p.name, URL: p.cfg.PublicURL,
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
