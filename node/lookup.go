package node

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/skill"
)

// Lookup brings in every skill of some types from the DHT, or of all if none is given,
// and returns once Find knows them. It is for a Config.Client that has many queries to make.
func (n *Node) Lookup(ctx context.Context, types ...skill.Type) error {
	if len(types) == 0 {
		types = skill.Types()
	}
	ctx, cancel := n.whileOpen(ctx)
	defer cancel()
	began := n.cfg.Now()
	n.lookups.begin()
	n.replica.Select(types...)
	err := n.network.Lookup(ctx, types)
	n.lookups.end(types, began, err)
	return err
}

// findByLookup answers from a whole copy of the query's type.
func (n *Node) findByLookup(ctx context.Context, q Query) (Result, error) {
	n.lookups.inUse.RLock()
	defer n.lookups.inUse.RUnlock()
	types := skill.Types()
	if q.Type != "" {
		types = []skill.Type{q.Type}
	}
	if err := n.Lookup(ctx, types...); err != nil {
		return Result{}, err
	}
	found, err := n.read().Find(q)
	found.Complete = found.Complete && n.replica.Complete()
	return found, err
}

// lookups is what a client has asked the network. One that is under way or has failed
// leaves every type in doubt, since it fetches again the trees that have several.
type lookups struct {
	inUse sync.RWMutex // held to read by findByLookup

	mu      sync.Mutex
	running int
	began   map[skill.Type]time.Time // the last that succeeded
}

func (l *lookups) begin() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running++
}

func (l *lookups) end(types []skill.Type, began time.Time, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running--
	if err != nil {
		clear(l.began)
		return
	}
	for _, capability := range types {
		l.began[capability] = began
	}
}

// forget lets a light node's cache shrink again, unless an answer is being made from it.
func (l *lookups) forget(r *replica.Replica) {
	if l.inUse.TryLock() {
		defer l.inUse.Unlock()
		r.Deselect()
	}
}

// made reports whether a lookup stands.
func (l *lookups) made() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.began) > 0
}

// incomplete says whether a type, or given "" any type, has not been looked up since something last expired.
func (l *lookups) incomplete(only skill.Type, lastExpiry time.Time) []Problem {
	l.mu.Lock()
	defer l.mu.Unlock()
	stale := slices.DeleteFunc(skill.Types(), func(t skill.Type) bool {
		return cmp.Or(only, t) != t || l.running == 0 && !l.began[t].Before(lastExpiry)
	})
	if len(stale) == 0 {
		return nil
	}
	return []Problem{problem.New(problem.NotLookedUp, "", "the client has no current lookup of the types %q", stale)}
}
