package node

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/skill"
)

// Lookup asks the DHT for the publishers of some types, or of all if none is
// given, and returns once Find knows what it found. It is how a Config.Client
// learns anything; other nodes keep themselves up to date.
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

// lookups is what a client has asked the network. One that is under way or has failed
// leaves every type in doubt, since it fetches again the trees that have several.
type lookups struct {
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
