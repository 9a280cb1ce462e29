package embedding

import (
	"github.com/skillnode/skillnode/store"
)

// adopt replaces every vector with the stored ones, if they are of this model, or else with none.
func (ix *Index) adopt(m *model) {
	ix.writing.Lock()
	defer ix.writing.Unlock()
	keys, vectors := ix.load(m)

	ix.mu.Lock()
	defer ix.mu.Unlock()
	ix.model = m
	for _, l := range ix.view(true) {
		l.vectors = nil
		for _, e := range l.entries {
			e.place = 0
		}
	}
	for i, key := range keys {
		ix.public.setVector(key, vectors[i])
	}
	for _, l := range ix.view(true) {
		l.requeue()
	}
}

// requeue makes every held entry that has no vector wait for one.
func (l *layer) requeue() {
	l.waiting, l.refused = map[*Entry]struct{}{}, map[*Entry]error{}
	for _, e := range l.entries {
		if e.holders > 0 && e.place == 0 {
			l.waiting[e] = struct{}{}
		}
	}
	l.revision++
	l.wake.Raise()
}

// load returns the stored vectors. The marker's is among them, and says which model they are of.
func (ix *Index) load(m *model) (keys []store.VectorKey, vectors []vector) {
	if ix.disk == nil {
		return nil, nil
	}
	markerKey, sameModel := ix.keyOf(marker), false
	err := ix.disk.LoadVectors(func(key store.VectorKey, data []byte) {
		if key == markerKey {
			sameModel = decode(data).same(m.marked())
		} else {
			keys, vectors = append(keys, key), append(vectors, decode(data))
		}
	})
	if err == nil && sameModel {
		return keys, vectors
	}
	if err := ix.disk.ClearVectors(); err != nil {
		ix.logger.Warn("cannot drop the stored vectors", "error", err)
		ix.disk = nil // or the new model's vectors might join the old one's
	}
	return nil, nil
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
		l.setVector(ix.keyOf(text), vectors[i])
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
	ix.mu.Lock()
	unneeded := ix.public.sweep()
	ix.private.sweep()
	ix.mu.Unlock()
	ix.save(unneeded)
}

// sweep returns the keys that it drops, as records to delete.
func (l *layer) sweep() map[store.VectorKey][]byte {
	unneeded, byPlace := map[store.VectorKey][]byte{}, make([]*Entry, len(l.vectors)+1)
	for key, e := range l.entries {
		if e.holders > 0 {
			byPlace[e.place] = e
		} else {
			unneeded[key] = nil
			delete(l.entries, key)
		}
	}
	var kept []vector
	for i, e := range byPlace[1:] {
		if e != nil {
			kept = append(kept, l.vectors[i])
			e.place = int32(len(kept))
		}
	}
	l.vectors = kept
	if len(l.refused) > 0 {
		l.requeue()
	}
	return unneeded
}
