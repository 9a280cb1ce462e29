package catalog

import (
	"github.com/skillnode/skillnode/internal/catalog/search"
	"github.com/skillnode/skillnode/internal/embedding"
	"github.com/skillnode/skillnode/internal/tree"
)

// UseMeanings has every skill in the text index embedded. It is called before the first change.
func (c *Catalog) UseMeanings(index *embedding.Index) { c.text.meanings = index }

// replaceMeaning releases the entry that a key has, and returns the one for its next record, which may be nil.
func (t *textIndex) replaceMeaning(key textKey, next *tree.Record) *embedding.Entry {
	if t.meanings == nil {
		return nil
	}
	old := t.index.Get(key).meaning
	if next == nil {
		t.meanings.Release(old)
		return nil
	}
	return t.meanings.Hold(next.Name, next.Description, key.layer == privateScope, old)
}

// search ranks by the query's meaning too, unless that is nil. It is not final if a vector that it lacked may yet come.
func (t *textIndex) search(req search.Request[indexed], meaning *embedding.Query) (best []search.Match[indexed], total int, final bool) {
	if meaning == nil {
		best, total = t.index.Search(req)
		return best, total, true
	}
	final = t.meanings.Compare(meaning, req.View == search.View(privateScope), func(similarity embedding.Similarity) {
		if similarity != nil {
			req.Similarity = func(x indexed) (float32, bool) { return similarity(x.meaning) }
		}
		best, total = t.index.Search(req)
	})
	return best, total, final
}
