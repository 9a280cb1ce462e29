package publisher

import (
	"maps"
	"slices"
	"time"

	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

type mirrors struct {
	links []map[string]*source.Skill // by mirror; nil until it has been read
	// carried has the links of the last run. They stand in until every mirror has been
	// read, or a restart would withdraw them all for as long as that takes.
	carried      map[string]*source.Skill
	carriedUntil time.Time
}

// find returns the link with that id from the first mirror that has one, or nil.
func (m *mirrors) find(id string) *source.Skill {
	for _, links := range m.links {
		if link := links[id]; link != nil {
			return link
		}
	}
	return m.carried[id]
}

// SetMirror replaces the links from the mirror with that number. A nil index has none.
func (p *Publisher) SetMirror(number int, index *skill.Index) {
	p.changing.Lock()
	defer p.changing.Unlock()
	links := map[string]*source.Skill{}
	if index != nil {
		for _, link := range source.Skills(index) {
			links[link.ID] = link
		}
	}
	ids := differing(p.mirrors.links[number], links)
	p.mirrors.links[number] = links
	if !slices.ContainsFunc(p.mirrors.links, func(links map[string]*source.Skill) bool { return links == nil }) {
		ids = append(ids, p.mirrors.dropCarried()...)
	}
	p.relist(ids, nil)
}

func (p *Publisher) carryOver(previous *tree.Tree) {
	if len(p.mirrors.links) == 0 || !previous.Head.Live(p.cfg.Now()) {
		return
	}
	p.mirrors.carried, p.mirrors.carriedUntil = map[string]*source.Skill{}, previous.Head.ExpiresAt
	for r := range previous.Records() {
		if r.Mirrored {
			p.mirrors.carried[r.ID] = &source.Skill{Entry: r.Entry, Edition: r.Edition}
		}
	}
	p.relist(slices.Collect(maps.Keys(p.mirrors.carried)), nil)
}

func (p *Publisher) endCarryOver(now time.Time) {
	if !now.Before(p.mirrors.carriedUntil) {
		p.relist(p.mirrors.dropCarried(), nil)
	}
}

func (m *mirrors) dropCarried() (ids []string) {
	ids, m.carried = slices.Collect(maps.Keys(m.carried)), nil
	return ids
}
