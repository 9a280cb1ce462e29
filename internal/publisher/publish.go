package publisher

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/skillnode/skillnode/node/source"
)

// Reasons that Publish and Withdraw change nothing.
var (
	ErrNotFound = errors.New("not found")
	ErrNotOurs  = errors.New("cannot be changed here")
	ErrLimit    = errors.New("past a publisher's limit")
)

// storedLayer returns the layer of the stored skills, and those that outrank it.
func (p *Publisher) storedLayer() (stored *layer, above layers) {
	i := slices.IndexFunc(p.layers, func(l *layer) bool { return l.source == p.cfg.Stored })
	return p.layers[i], p.layers[:i]
}

func errOwnedBy(owner *layer, id string) error {
	return fmt.Errorf("%q %w: it belongs to %s; change or remove it there", id, ErrNotOurs, owner.place(id))
}

// Publish stores and lists all the skills, or none.
func (p *Publisher) Publish(skills []*source.Skill, by string) error {
	p.changing.Lock()
	defer p.changing.Unlock()
	stored, above := p.storedLayer()
	prepared := make(map[string]*Skill, len(skills))
	for _, src := range skills {
		if owner := above.first(src.ID); owner != nil {
			return errOwnedBy(owner, src.ID)
		}
		if prepared[src.ID] != nil {
			return fmt.Errorf("%q %w: the id is given twice", src.ID, ErrUnpublishable)
		}
		s, err := p.prepare(src, p.proofDay)
		if err != nil {
			return fmt.Errorf("%q %w", src.ID, err)
		}
		prepared[src.ID] = s
	}
	ids, ready := slices.Collect(maps.Keys(prepared)), slices.Collect(maps.Values(prepared))
	if err := p.roster.checkRoom(ready); err != nil {
		return fmt.Errorf("%w: %w", ErrLimit, err)
	}
	if err := p.cfg.Stored.Put(skills); err != nil {
		return err
	}
	stored.forget(ids)
	lifted := suppressed{}
	for _, src := range skills {
		stored.put(src)
		if p.suppressed[src.ID] != nil { // publishing is a new act, even with the same text
			lifted[src.ID] = nil
			delete(p.suppressed, src.ID)
		}
	}
	p.saveSuppressed(lifted)
	p.relist(by, ids, ready...)
	return nil
}

// Withdraw unlists stored skills, all or none. An id that a file owns cannot be
// unlisted, and is ErrNotOurs. Given only such ids, it removes the copies that the files hide.
func (p *Publisher) Withdraw(ids []string, by string) error {
	p.changing.Lock()
	defer p.changing.Unlock()
	stored, _ := p.storedLayer()
	var conflict error
	onlyHidden := true
	for _, id := range ids {
		switch owner := p.layers.first(id); {
		case owner == nil:
			return fmt.Errorf("%w: this node does not publish %q", ErrNotFound, id)
		case !stored.has(id):
			return errOwnedBy(owner, id)
		case owner != stored:
			conflict = errOwnedBy(owner, id)
		default:
			onlyHidden = false
		}
	}
	if conflict != nil && !onlyHidden {
		return conflict
	}
	if err := p.cfg.Stored.Delete(ids); err != nil {
		return err
	}
	stored.forget(ids)
	p.relist(by, ids)
	if conflict != nil {
		return fmt.Errorf("%w (its stored copy is removed)", conflict)
	}
	return nil
}
