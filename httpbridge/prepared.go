package httpbridge

import (
	"math"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	preparedBudget = 32 << 20
	// entryOverhead stands for the structures around an answer, so that tiny ones are bounded too.
	entryOverhead = 768
)

// answerKey has everything in a request that its answer's bytes depend on.
type answerKey struct {
	path, query, base                                string
	offersSigned, private, owner, credentialed, gzip bool
}

// prepared keeps the answers that were used last, within a number of bytes.
type prepared struct {
	mu      sync.Mutex
	answers *simplelru.LRU[answerKey, *answer]
	free    int
	budget  int
}

func newPrepared(budget int) *prepared {
	p := &prepared{free: budget, budget: budget}
	p.answers, _ = simplelru.NewLRU(math.MaxInt, func(key answerKey, a *answer) { p.free += cost(key, a) }) // the size is positive
	return p
}

func cost(key answerKey, a *answer) int {
	return entryOverhead + len(key.path) + len(key.query) + len(key.base) + cap(a.body)
}

func (p *prepared) get(key answerKey) *answer {
	p.mu.Lock()
	defer p.mu.Unlock()
	a, _ := p.answers.Get(key)
	return a
}

func (p *prepared) put(key answerKey, a *answer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.answers.Remove(key)
	if cost(key, a) > p.budget {
		return
	}
	p.free -= cost(key, a)
	for p.free < 0 {
		p.answers.RemoveOldest()
	}
	key.path, key.query = strings.Clone(key.path), strings.Clone(key.query) // or they keep the whole request line
	p.answers.Add(key, a)
}
