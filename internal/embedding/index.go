// Package embedding keeps a vector for the text of each skill, from an OpenAI-compatible API.
//
// Public and private skills are two layers that share no entry, count or queue, or an equal text would
// give a private one away. A vector says much of its text, so only the public layer is stored.
package embedding

import (
	"crypto/sha256"
	"log/slog"
	"strings"
	"sync"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/store"
)

// Index has the vectors that skills need. It is safe for concurrent use.
type Index struct {
	api     *API
	logger  *slog.Logger
	recheck loop.Signal
	asking  chan struct{} // holds a token for each query at the API
	scratch sync.Pool     // of *[]float32, for Compare

	writing    sync.Mutex   // taken before mu, and held while the model changes
	disk       *store.Store // nil without a data folder
	saveFailed bool

	mu              sync.RWMutex
	model           *model // nil until the API has answered
	fault           error  // why queries go by words alone
	public, private layer
}

type layer struct {
	entries map[store.VectorKey]*Entry
	// vectors are in the order in which they were made. Reading them so takes under half the time that the skills' order does.
	vectors  []vector
	held     int                 // entries that have a holder
	waiting  map[*Entry]struct{} // of those, the ones to embed
	refused  map[*Entry]error    // and the ones that the API would not
	fault    error               // why the last batch failed
	revision uint64
	wake     loop.Signal
}

// Entry is one distinct text. One that nobody holds lasts until the next sweep.
type Entry struct {
	name, description string
	place             int32 // of its vector in the layer, from 1; 0 if it has none
	holders           int32
	private           bool
}

// New returns an index that asks the API nothing until Run.
func New(api *API, disk *store.Store, logger *slog.Logger) *Index {
	newLayer := func() layer {
		return layer{entries: map[store.VectorKey]*Entry{}, waiting: map[*Entry]struct{}{}, refused: map[*Entry]error{}, wake: loop.NewSignal()}
	}
	return &Index{
		api: api, disk: disk, logger: logger, recheck: loop.NewSignal(), asking: make(chan struct{}, maxQueries),
		scratch: sync.Pool{New: func() any { return new([]float32) }}, public: newLayer(), private: newLayer(),
	}
}

func (ix *Index) layer(private bool) *layer {
	if private {
		return &ix.private
	}
	return &ix.public
}

// view returns the layers that a caller sees.
func (ix *Index) view(private bool) []*layer {
	if private {
		return []*layer{&ix.public, &ix.private}
	}
	return []*layer{&ix.public}
}

func (ix *Index) keyOf(text string) store.VectorKey {
	sum := sha256.Sum256([]byte(ix.api.model + "\x00" + text))
	return store.VectorKey(sum[:])
}

// Hold returns the entry for a skill's text, which gets its vector in time. It releases the one that it replaces, if any.
func (ix *Index) Hold(name, description string, private bool, replaces *Entry) *Entry {
	key := ix.keyOf(Text(name, description))
	ix.mu.Lock()
	defer ix.mu.Unlock()
	ix.release(replaces)
	l := ix.layer(private)
	e := l.entry(key)
	e.private = private
	e.holders++
	if e.holders > 1 { // the strings may now outlast their skill, and would keep its whole page alive
		e.name, e.description = strings.Clone(name), strings.Clone(cut(description, maxText))
		return e
	}
	e.name, e.description = name, description
	l.held++
	if e.place == 0 {
		l.waiting[e] = struct{}{}
		l.wake.Raise()
	}
	return e
}

func (l *layer) entry(key store.VectorKey) *Entry {
	if l.entries[key] == nil {
		l.entries[key] = &Entry{}
	}
	return l.entries[key]
}

func (l *layer) setVector(key store.VectorKey, v vector) {
	l.vectors = append(l.vectors, v)
	e := l.entry(key)
	e.place = int32(len(l.vectors))
	delete(l.waiting, e)
	delete(l.refused, e)
}

// Release undoes a Hold. It passes over nil.
func (ix *Index) Release(e *Entry) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	ix.release(e)
}

func (ix *Index) release(e *Entry) {
	if e == nil {
		return
	}
	e.holders--
	if l := ix.layer(e.private); e.holders == 0 {
		e.name, e.description = "", ""
		l.held--
		delete(l.waiting, e)
		delete(l.refused, e)
	}
}

// Status has the fields of node.EmbeddingsStatus.
type Status struct {
	Model           string
	Working         bool
	Embedded, Total int
}

// Status counts the texts of private skills only if asked to.
func (ix *Index) Status(private bool) Status {
	ix.mu.RLock()
	defer ix.mu.RUnlock()
	s := Status{Model: ix.api.model, Working: ix.model != nil && ix.fault == nil}
	for _, l := range ix.view(private) {
		s.Total += l.held
		s.Embedded += l.held - len(l.waiting) - len(l.refused)
	}
	return s
}

// Problems returns those of the private layer, or else all the others. A nil index has none.
func (ix *Index) Problems(private bool) (found []problem.Problem) {
	if ix == nil {
		return nil
	}
	report := func(format string, args ...any) {
		found = append(found, problem.New(problem.Embeddings, ix.api.endpoint(), format, args...))
	}
	ix.mu.RLock()
	defer ix.mu.RUnlock()
	l := ix.layer(private)
	if ix.fault != nil && !private {
		report("search goes by words alone: %v", ix.fault)
	}
	if ix.fault == nil && l.fault != nil && len(l.waiting) > 0 {
		report("texts that wait for a vector: %d: %v", len(l.waiting), l.fault)
	}
	for e, cause := range l.refused {
		report("texts that the API refuses, and that are found by words alone: %d, such as that of %.80q: %v", len(l.refused), e.name, cause)
		break
	}
	return found
}

// Revision grows when a ranking that was final may change, though no skill has.
func (ix *Index) Revision(private bool) (sum uint64) {
	ix.mu.RLock()
	defer ix.mu.RUnlock()
	for _, l := range ix.view(private) {
		sum += l.revision
	}
	return sum
}
