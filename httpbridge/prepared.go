package httpbridge

import (
	"math"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/singleflight"
)

const (
	preparedBudget = 32 << 20
	// entryOverhead stands for the structures around an answer, so that tiny ones are bounded too.
	entryOverhead = 768
)

// answerKey has everything in a request that its answer's bytes depend on.
type answerKey struct {
	path, query           string
	base                  baseURL
	private, credentialed bool
	offersSigned, gzip    bool
}

func (k answerKey) size() int {
	return len(k.path) + len(k.query) + len(k.base.host) + len(k.base.path)
}

// detached returns a copy that does not keep a whole request in memory.
func (k answerKey) detached() answerKey {
	k.path, k.query = strings.Clone(k.path), strings.Clone(k.query)
	k.base.host, k.base.path = strings.Clone(k.base.host), strings.Clone(k.base.path)
	return k
}

// prepared keeps the answers that were used last, within a number of bytes.
type prepared struct {
	making singleflight.Group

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

func cost(key answerKey, a *answer) int { return entryOverhead + key.size() + cap(a.body) }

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
	for p.free -= cost(key, a); p.free < 0; {
		p.answers.RemoveOldest()
	}
	p.answers.Add(key.detached(), a)
}
