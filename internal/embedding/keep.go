package embedding

import (
	"maps"

	"github.com/skillnode/skillnode/store"
)

// adopt replaces every vector with the stored ones, if they are of this model, or else with none.
func (ix *Index) adopt(m *model) {
	ix.writing.Lock()
	defer ix.writing.Unlock()
	stored := ix.load(m)

	ix.mu.Lock()
	defer ix.mu.Unlock()
	ix.model = m
	for _, l := range ix.view(true) {
		for _, e := range l.entries {
			e.vector = vector{}
		}
	}
	for key, v := range stored {
		ix.public.entry(key).vector = v
	}
	for _, l := range ix.view(true) {
		l.requeue()
	}
}

// requeue makes every held entry that has no vector wait for one.
func (l *layer) requeue() {
	l.waiting, l.refused = map[*Entry]struct{}{}, map[*Entry]error{}
	for _, e := range l.entries {
		if e.holders > 0 && e.vector.values == nil {
			l.waiting[e] = struct{}{}
		}
	}
	l.revision++
	l.wake.Raise()
}

// load returns the stored vectors. The marker's is among them, and says which model they are of.
func (ix *Index) load(m *model) map[store.VectorKey]vector {
	if ix.disk == nil {
		return nil
	}
	stored := map[store.VectorKey]vector{}
	err := ix.disk.LoadVectors(func(key store.VectorKey, data []byte) { stored[key] = decode(data) })
	if key := ix.keyOf(marker); err == nil && stored[key].same(m.marked()) {
		delete(stored, key)
		return stored
	}
	if err := ix.disk.ClearVectors(); err != nil {
		ix.logger.Warn("cannot drop the stored vectors", "error", err)
		ix.disk = nil // or the new model's vectors might join the old one's
	}
	return nil
}

// keep gives texts their vectors, unless the model has changed since they were asked for.
func (ix *Index) keep(m *model, l *layer, texts []string, vectors []vector) {
	ix.writing.Lock()
	defer ix.writing.Unlock()
	if ix.current() != m {
		return
	}
	if l == &ix.public {
		records := map[store.VectorKey][]byte{ix.keyOf(marker): m.marked().encode()} // each time, as a damaged cache is replaced
		for i, text := range texts {
			records[ix.keyOf(text)] = vectors[i].encode()
		}
		ix.save(records)
	}
	ix.mu.Lock()
	defer ix.mu.Unlock()
	for i, text := range texts {
		e := l.entry(ix.keyOf(text))
		e.vector = vectors[i]
		delete(l.waiting, e)
		delete(l.refused, e)
	}
}

// save logs only the first of a run of failures. The vectors still serve from memory.
func (ix *Index) save(records map[store.VectorKey][]byte) {
	if ix.disk == nil || len(records) == 0 {
		return
	}
	err := ix.disk.UpdateVectors(records)
	if err != nil && !ix.saveFailed {
		ix.logger.Warn("cannot store vectors", "error", err)
	}
	ix.saveFailed = err != nil
}

// sweep drops the entries that nobody holds, and tries the refused ones again.
func (ix *Index) sweep() {
	ix.writing.Lock()
	defer ix.writing.Unlock()
	unneeded := map[store.VectorKey][]byte{}
	ix.mu.Lock()
	for _, l := range ix.view(true) {
		maps.DeleteFunc(l.entries, func(key store.VectorKey, e *Entry) bool {
			if e.holders == 0 && l == &ix.public {
				unneeded[key] = nil
			}
			return e.holders == 0
		})
		if len(l.refused) > 0 {
			l.requeue()
		}
	}
	ix.mu.Unlock()
	ix.save(unneeded)
}
