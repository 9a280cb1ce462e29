package publisher

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
	"github.com/skillnode/skillnode/store"
)

// Reasons that Publish and Withdraw change nothing.
var (
	ErrNotFound = errors.New("not found")
	ErrNotOurs  = errors.New("cannot be changed here")
	ErrLimit    = errors.New("past a publisher's limit")
)

// stored is a skill published through the API.
type stored struct {
	skill    *source.Skill // nil if this release cannot read it; it stays on disk all the same
	leaseEnd time.Time
}

func (p *Publisher) loadStored() error {
	if p.cfg.Disk == nil {
		return nil
	}
	rows, err := p.cfg.Disk.Skills()
	if err != nil {
		return err
	}
	for _, row := range rows {
		s := stored{leaseEnd: row.LeaseEnd}
		if doc, err := skill.Parse(row.Document); err != nil {
			p.cfg.Logger.Warn("a stored skill is not valid, and is not published", "id", row.ID, "error", err)
		} else if skills := source.Skills(doc); len(skills) == 1 {
			s.skill = skills[0]
		}
		p.keep(row.ID, s)
	}
	p.endLeases(p.cfg.Now())
	p.relist(slices.Collect(maps.Keys(p.stored)), nil)
	return nil
}

func (p *Publisher) keep(id string, s stored) {
	p.stored[id] = s
	p.noteLease(s.leaseEnd)
}

func (p *Publisher) noteLease(end time.Time) {
	if !end.IsZero() && (p.nextLapse.IsZero() || end.Before(p.nextLapse)) {
		p.nextLapse = end
	}
}

// Publish stores and lists all the skills, or none. A lease of zero never ends.
func (p *Publisher) Publish(skills []*source.Skill, lease time.Duration) error {
	p.changing.Lock()
	defer p.changing.Unlock()
	prepared, err := p.prepareAll(skills)
	if err != nil {
		return err
	}
	var leaseEnd time.Time
	if lease > 0 {
		leaseEnd = p.cfg.Now().Add(lease).Round(0) // by the wall clock, as after a restart
	}
	if err := p.save(skills, leaseEnd); err != nil {
		return err
	}
	for _, s := range skills {
		p.keep(s.ID, stored{s, leaseEnd})
	}
	p.relist(slices.Collect(maps.Keys(prepared)), prepared)
	return nil
}

func (p *Publisher) prepareAll(skills []*source.Skill) (map[string]*Skill, error) {
	prepared := make(map[string]*Skill, len(skills))
	public, private := p.publicSize, p.privateSize
	defer func() { p.publicSize, p.privateSize = public, private }() // this is only a trial
	for _, src := range skills {
		if err := p.ownedByFile(src.ID); err != nil {
			return nil, err
		}
		if prepared[src.ID] != nil {
			return nil, fmt.Errorf("%q %w: the id is given twice", src.ID, ErrUnpublishable)
		}
		s, err := p.prepare(src, false)
		if err != nil {
			return nil, fmt.Errorf("%q %w", src.ID, err)
		}
		prepared[src.ID] = s
		if old := p.listed[slot{id: src.ID}]; old != nil {
			*p.sizeOf(old) = p.sizeOf(old).Minus(old.size)
		}
		*p.sizeOf(s) = p.sizeOf(s).Plus(s.size)
	}
	if err := errors.Join(p.publicSize.Check(), p.privateSize.Check()); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrLimit, err)
	}
	return prepared, nil
}

func (p *Publisher) ownedByFile(id string) error {
	if path := p.fileOf(id); path != "" {
		return fmt.Errorf("%q %w: it belongs to the file %q in the skills folder; edit or delete that file", id, ErrNotOurs, path)
	}
	return nil
}

// save writes each skill as a document of its own: a link as an index of one.
func (p *Publisher) save(skills []*source.Skill, leaseEnd time.Time) error {
	if p.cfg.Disk == nil {
		return nil
	}
	rows := make([]store.Skill, len(skills))
	for i, s := range skills {
		rows[i] = store.Skill{ID: s.ID, Document: s.Descriptor, LeaseEnd: leaseEnd}
		if s.Descriptor == nil {
			var err error
			index := &skill.Index{Protocol: skill.Protocol{Version: string(s.Edition)}, Provider: s.Provider, Skills: []skill.Entry{s.Entry}}
			if rows[i].Document, err = skill.Encode(index); err != nil {
				return err
			}
		}
	}
	return p.cfg.Disk.PutSkills(rows...)
}

// Withdraw removes stored skills, all or none. Removing a stored copy that a file
// hides is carried out, and still reported as ErrNotOurs, since the skill stays listed.
func (p *Publisher) Withdraw(ids []string) error {
	p.changing.Lock()
	defer p.changing.Unlock()
	var stillListed error
	for _, id := range ids {
		_, isStored := p.stored[id]
		owned := p.ownedByFile(id)
		switch {
		case isStored && owned != nil:
			stillListed = fmt.Errorf("%w (its stored copy is removed)", owned)
		case owned != nil:
			return owned
		case !isStored && p.mirrors.find(id) != nil:
			return fmt.Errorf("%q %w: it comes from a mirrored provider", id, ErrNotOurs)
		case !isStored:
			return fmt.Errorf("%w: this node does not publish %q", ErrNotFound, id)
		}
	}
	if err := p.erase(ids); err != nil {
		return err
	}
	p.forget(slices.Clone(ids))
	return stillListed
}

func (p *Publisher) erase(ids []string) error {
	if p.cfg.Disk == nil || len(ids) == 0 {
		return nil
	}
	return p.cfg.Disk.DeleteSkills(ids...)
}

func (p *Publisher) forget(ids []string) {
	for _, id := range ids {
		delete(p.stored, id)
	}
	p.relist(ids, nil)
	p.noteShadowed()
}

func (p *Publisher) endLeases(now time.Time) {
	if p.nextLapse.IsZero() || now.Before(p.nextLapse) {
		return
	}
	p.nextLapse = time.Time{}
	var ended []string
	for id, s := range p.stored {
		if s.leaseEnd.After(now) {
			p.noteLease(s.leaseEnd)
		} else if !s.leaseEnd.IsZero() {
			ended = append(ended, id)
		}
	}
	// If this fails, the next start finds the leases over and tries again.
	if err := p.erase(ended); err != nil {
		p.cfg.Logger.Warn("cannot delete skills whose lease has ended", "error", err)
	}
	p.forget(ended)
}
