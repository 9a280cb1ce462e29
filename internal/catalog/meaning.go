package catalog

import (
	"github.com/skillnode/skillnode/internal/catalog/search"
	"github.com/skillnode/skillnode/internal/embedding"
	"github.com/skillnode/skillnode/internal/tree"
)

// meanings holds an entry of the embedding index for each skill in the text index, under that one's lock.
type meanings struct {
	index *embedding.Index // nil if search goes by words alone
	held  map[textKey]*embedding.Entry
}

// UseMeanings has every skill in the text index embedded. It is called before the first change.
func (c *Catalog) UseMeanings(index *embedding.Index) {
	c.text.meanings = meanings{index, map[textKey]*embedding.Entry{}}
}

// set notes the record that a key has now, or nil, and returns its entry.
func (m meanings) set(key textKey, r *tree.Record) *embedding.Entry {
	switch {
	case m.index == nil:
	case r == nil:
		m.index.Release(m.held[key])
		delete(m.held, key)
	default:
		m.held[key] = m.index.Hold(r.Name, r.Description, key.layer == privateScope, m.held[key])
	}
	return m.held[key]
}

// search ranks by the query's meaning too, unless that is nil. It is not final if a vector that it lacked may yet come.
func (t *textIndex) search(req search.Request[indexed], meaning *embedding.Query) (best []search.Match[indexed], total int, final bool) {
	if meaning == nil {
		best, total = t.index.Search(req)
		return best, total, true
	}
	final = t.meanings.index.Compare(meaning, req.View == search.View(privateScope), func(similarity embedding.Similarity) {
		if similarity != nil {
			req.Similarity = func(x indexed) (float32, bool) { return similarity(x.meaning) }
		}
		best, total = t.index.Search(req)
	})
	return best, total, final
}
