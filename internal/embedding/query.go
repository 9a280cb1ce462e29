package embedding

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// queryWait leaves time to answer by words within a second.
	queryWait   = 800 * time.Millisecond
	maxQueries  = 16 // at the API at once
	keptQueries = 1024
)

var errSlow = fmt.Errorf("the API takes more than %v to answer", queryWait)

// Query is the meaning of a search's text.
type Query struct {
	model    *model
	vector   vector
	baseline float32 // its mean cosine to unrelated sentences
}

// queryKey keeps anonymous callers from learning, by a quick answer, what others have asked.
type queryKey struct {
	text    string
	private bool
}

// Query returns nil if it cannot have the meaning within queryWait, and at once while the API is known to fail.
func (ix *Index) Query(ctx context.Context, text string, private bool) *Query {
	ix.mu.RLock()
	m, fault := ix.model, ix.fault
	ix.mu.RUnlock()
	if m == nil {
		return nil
	}
	key := queryKey{cut(text, maxText), private}
	if q, ok := m.queries.Get(key); ok || fault != nil {
		return q
	}

	ctx, cancel := context.WithTimeoutCause(ctx, queryWait, errSlow)
	defer cancel()
	q, err := ix.ask(ctx, m, key.text)
	if err != nil {
		if errors.Is(context.Cause(ctx), errSlow) { // any other failure is quick, and may be of this text alone
			ix.setFault(errSlow)
		}
		ix.recheck.Raise()
		return nil
	}
	m.queries.Add(key, q)
	return q
}

func (ix *Index) ask(ctx context.Context, m *model, text string) (*Query, error) {
	select {
	case ix.asking <- struct{}{}:
		defer func() { <-ix.asking }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	vectors, err := m.embed(ctx, text)
	if mayBeTheText(err) && len(text) > shortText {
		vectors, err = m.embed(ctx, cut(text, shortText))
	}
	if err != nil {
		return nil, err
	}
	q := &Query{model: m, vector: vectors[0]}
	for _, v := range m.unrelated {
		q.baseline += q.vector.cosine(v) / float32(len(m.unrelated))
	}
	return q, nil
}

// Similarity says from 0 to 1 how much nearer an entry of the view is to a query than an unrelated text, if it has a vector.
type Similarity func(*Entry) (similarity float32, known bool)

// Compare calls rank while no vector changes. It gives it nil for a query that is nil or of an earlier
// model. It reports whether the ranking is final, which it is not then, or while the view lacks vectors.
func (ix *Index) Compare(q *Query, private bool, rank func(Similarity)) (final bool) {
	ix.mu.RLock()
	defer ix.mu.RUnlock()
	if q == nil || q.model != ix.model {
		rank(nil)
		return false
	}
	scratch := ix.scratch.Get().(*[]float32)
	defer ix.scratch.Put(scratch)
	similarities := (*scratch)[:0]
	for _, l := range ix.view(private) {
		for _, v := range l.vectors {
			similarities = append(similarities, min(max(0, (q.vector.cosine(v)-q.baseline)/(1-q.baseline)), 1))
		}
	}
	*scratch = similarities
	rank(func(e *Entry) (float32, bool) {
		switch {
		case e.place == 0:
			return 0, false
		case e.private:
			return similarities[len(ix.public.vectors)+int(e.place)-1], true
		}
		return similarities[e.place-1], true
	})
	return len(ix.public.waiting) == 0 && (!private || len(ix.private.waiting) == 0)
}
