package a2aclient

import (
	"crypto/sha256"

	lru "github.com/hashicorp/golang-lru/v2"
)

// Each caller has a table of its own, so that a busy one cannot push out another's tasks. Full tables take about 40 MiB.
const (
	maxCallers = 256
	maxOwned   = 1024 // tasks and contexts
)

// Owners remembers which tasks and contexts of one agent are whose. Those used longest ago are forgotten, and then refused.
type Owners struct{ callers *lru.Cache[string, Owned] }

// NewOwners returns a table in which nobody has any.
func NewOwners() *Owners {
	callers, _ := lru.New[string, Owned](maxCallers) // the size is positive
	return &Owners{callers}
}

// Of returns one caller's part.
func (o *Owners) Of(caller string) Owned {
	if owned, known := o.callers.Get(caller); known {
		return owned
	}
	ids, _ := lru.New[idKey, struct{}](maxOwned) // the size is positive
	if owned, known, _ := o.callers.PeekOrAdd(caller, Owned{ids}); known {
		return owned
	}
	return Owned{ids}
}

// Owned has the tasks and contexts of one caller.
type Owned struct{ ids *lru.Cache[idKey, struct{}] }

// An idKey is a hash, since an agent's ids may have any length.
type idKey [sha256.Size]byte

func taskKey(id string) idKey    { return sha256.Sum256([]byte("task " + id)) }
func contextKey(id string) idKey { return sha256.Sum256([]byte("context " + id)) }

func (o Owned) add(a answer) {
	if a.taskID != "" {
		o.ids.Add(taskKey(a.taskID), struct{}{})
	}
	if a.contextID != "" {
		o.ids.Add(contextKey(a.contextID), struct{}{})
	}
}

// covers reports whether the input names nothing but the caller's own.
func (o Owned) covers(in input) bool {
	return (in.taskID == "" || o.ids.Contains(taskKey(in.taskID))) && (in.contextID == "" || o.ids.Contains(contextKey(in.contextID)))
}
