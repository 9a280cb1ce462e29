package catalog

import "context"

// stepSize is how much text is indexed before searches get a turn: some tens of milliseconds of work.
const stepSize = 256 << 10

// backlog is what has changed since the text index last saw it. The catalog's lock guards it.
type backlog struct {
	wanted bool // somebody searches; until then nothing is noted
	// What only the private view shows is kept apart and goes last, so that it never makes another caller's search partial.
	slots      [scopes]map[*slot]struct{}
	publishers map[*publisher]struct{}
}

func (b *backlog) hasSlots(view scope) bool { return len(b.slots[publicScope])+len(b.slots[view]) > 0 }

func (b *backlog) empty(view scope) bool { return len(b.publishers) == 0 && !b.hasSlots(view) }

func insert[K comparable](set *map[K]struct{}, key K) {
	if *set == nil {
		*set = map[K]struct{}{}
	}
	(*set)[key] = struct{}{}
}

// WarmSearch starts building the text index, so that the first search need not wait for it.
func (c *Catalog) WarmSearch() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.backlog.wanted {
		return
	}
	c.backlog.wanted = true
	for _, owner := range c.publishers {
		c.noteForIndex(owner, nil)
	}
	for s := range c.slots(&c.all, position("", "")) {
		insert(&c.backlog.slots[viewOf(s.layers[publicScope] == nil)], s)
	}
}

// noteForIndex adds a publisher and the slots that are about to be edited to the backlog.
func (c *Catalog) noteForIndex(owner *publisher, edits []edit) {
	b := &c.backlog
	if !b.wanted {
		return
	}
	if b.empty(privateScope) {
		c.tasks.Go(func(context.Context) {
			for more := true; more; {
				more = c.step(privateScope)
			}
		})
	}
	insert(&b.publishers, owner)
	for _, e := range edits {
		insert(&b.slots[viewOf(e.slot.layers[publicScope] == nil && e.next[publicScope] == nil)], e.slot)
	}
}

// takeBacklog removes a step's worth of a view's slots from the backlog, and returns them with what
// they hold now, and which views are left behind. The caller holds the text index's lock.
func (c *Catalog) takeBacklog(view scope) (edits []edit, behind [scopes]bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	b, room := &c.backlog, stepSize
	for owner := range b.publishers {
		owner.indexedInfo = owner.info
	}
	b.publishers = nil
	for layer := range view + 1 {
		for s := range b.slots[layer] {
			if room <= 0 {
				break
			}
			edits, room = append(edits, edit{s, s.layers}), room-s.textSize()
			delete(b.slots[layer], s)
		}
		if len(b.slots[layer]) == 0 {
			b.slots[layer] = nil // a map never shrinks
		}
	}
	return edits, [scopes]bool{b.hasSlots(publicScope), b.hasSlots(privateScope)}
}

func (s *slot) textSize() int {
	size := len(s.id)
	if r := s.seenIn(privateScope); r != nil {
		size += len(r.Name) + len(r.Description) + len(r.Keywords)
		for _, tag := range r.Tags {
			size += len(tag)
		}
	}
	return size
}
