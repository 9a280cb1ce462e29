package embedding

import (
	"context"
	"sync"
	"time"

	"github.com/skillnode/skillnode/internal/base/loop"
)

const (
	// checkEvery is less than the five minutes after which Ollama unloads a model, and then misses queryWait.
	checkEvery = time.Minute
	firstPause = time.Second
	maxPause   = 30 * time.Second
	// sweepEvery is long enough that a node has listed its skills before the first sweep.
	sweepEvery = 10 * time.Minute
)

// Run watches the API and embeds what is held, until ctx ends.
func (ix *Index) Run(ctx context.Context) {
	defer ix.api.client.CloseIdleConnections()
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { ix.watch(ctx) })
	loops.Go(func() { ix.fill(ctx, &ix.public) })
	loops.Go(func() { ix.fill(ctx, &ix.private) })
	for loop.Sleep(ctx, sweepEvery) {
		ix.sweep()
	}
}

func (ix *Index) watch(ctx context.Context) {
	backoff := loop.Backoff{First: firstPause, Max: maxPause}
	for {
		err := ix.check(ctx)
		if ctx.Err() != nil {
			return
		}
		ix.setFault(err)
		if err != nil {
			backoff.Sleep(ctx)
			continue
		}
		backoff.Reset()
		loop.Sleep(ctx, firstPause)
		ix.recheck.Wait(ctx, checkEvery)
	}
}

// check finds out which model answers, and whether it does so in time for a query. A slow one still embeds skills.
func (ix *Index) check(ctx context.Context) error {
	late := time.AfterFunc(queryWait, func() { ix.setFault(errSlow) })
	vectors, err := ix.api.embed(ctx, []string{marker})
	inTime := late.Stop()
	if err != nil {
		return err
	}
	if m := ix.current(); m == nil || !m.marked().same(vectors[0]) {
		if m, err = identify(ctx, ix.api, vectors[0]); err != nil {
			return err
		}
		ix.adopt(m)
	}
	if !inTime {
		return errSlow
	}
	return nil
}

func (ix *Index) current() *model {
	ix.mu.RLock()
	defer ix.mu.RUnlock()
	return ix.model
}

func (ix *Index) setFault(err error) {
	ix.mu.Lock()
	was := ix.fault
	ix.fault = err
	ix.mu.Unlock()
	if was == nil && err != nil {
		ix.logger.Warn("search goes by words alone", "api", ix.api.endpoint(), "error", err)
	} else if was != nil && err == nil {
		ix.logger.Info("the embeddings API answers again", "api", ix.api.endpoint())
	}
}

// fill embeds a layer's waiting texts, a batch at a time.
func (ix *Index) fill(ctx context.Context, l *layer) {
	backoff := loop.Backoff{First: firstPause, Max: maxPause}
	for ctx.Err() == nil {
		m, texts := ix.nextBatch(l)
		if len(texts) == 0 {
			l.wake.Wait(ctx, firstPause)
			continue
		}
		err := ix.embedBatch(ctx, m, l, texts)
		ix.mu.Lock()
		l.fault = err
		ix.mu.Unlock()
		if err == nil {
			backoff.Reset()
			continue
		}
		if l == &ix.public {
			ix.recheck.Raise()
		}
		backoff.Sleep(ctx)
	}
}

func (ix *Index) nextBatch(l *layer) (m *model, texts []string) {
	ix.mu.RLock()
	defer ix.mu.RUnlock()
	if ix.model == nil || l == &ix.private && len(ix.public.waiting) > 0 {
		return nil, nil
	}
	for e := range l.waiting {
		texts = append(texts, Text(e.name, e.description))
		if len(texts) == maxInputs-1 { // and the marker
			break
		}
	}
	return ix.model, texts
}

// embedBatch halves a batch that fails while the API works, until the text at fault is alone.
func (ix *Index) embedBatch(ctx context.Context, m *model, l *layer, texts []string) error {
	vectors, err := m.embed(ctx, texts...)
	if mayBeTheText(err) {
		if _, down := m.embed(ctx); down != nil {
			return down
		}
		if half := len(texts) / 2; half > 0 {
			if err := ix.embedBatch(ctx, m, l, texts[:half]); err != nil {
				return err
			}
			return ix.embedBatch(ctx, m, l, texts[half:])
		}
		vectors, err = m.embed(ctx, cut(texts[0], shortText))
	}
	switch {
	case err == nil:
		ix.keep(m, l, texts, vectors)
	case mayBeTheText(err):
		ix.refuse(l, texts[0], err)
	default:
		return err
	}
	return nil
}

func (ix *Index) refuse(l *layer, text string, cause error) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	e := l.entries[ix.keyOf(text)]
	if _, waiting := l.waiting[e]; waiting {
		delete(l.waiting, e)
		l.refused[e] = cause
	}
}
