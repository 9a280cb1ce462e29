package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/skillnode/skillnode/internal/cli/client"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
)

// ledger records, by id, whether the last answer that a writer got was to a publish or to a withdrawal.
// An id whose last request was cut off is not in it, since either outcome is right.
type ledger map[string]bool

// write publishes skills and withdraws every other one, until the node dies.
func (l ledger) write(t *testing.T, owner *client.Client, prefix string, acknowledged func()) {
	for i := range 1000 {
		id, publishing := fmt.Sprintf("%s-%d", prefix, i-i%3/2), i%3 != 2
		delete(l, id)
		var err error
		if publishing {
			err = owner.Publish(t.Context(), id, publicAPI(id).JSON(), 0)
		} else {
			err = owner.Withdraw(t.Context(), id)
		}
		if err != nil {
			if !errors.Is(err, client.ErrNoAnswer) {
				t.Errorf("%s: %v", id, err)
			}
			return
		}
		l[id] = publishing
		acknowledged()
	}
}

func TestAcknowledgedChangesSurviveSIGKILL(t *testing.T) {
	t.Parallel()
	witness := skillnode.Serve(t)
	n := skillnode.Serve(t, "--peer", witness.Addr())
	ledgers := []ledger{{}, {}, {}, {}}
	random := rand.New(rand.NewPCG(1, 1))
	var ids []string
	for round := range 50 {
		// One writer kills the node while the others are in the middle of a request.
		var untilKill atomic.Int32
		untilKill.Store(1 + random.Int32N(30))
		var writers sync.WaitGroup
		for w, l := range ledgers {
			owner := n.Owner()
			writers.Go(func() {
				l.write(t, owner, fmt.Sprintf("round%d-writer%d", round, w), func() {
					if untilKill.Add(-1) == 0 {
						n.Kill()
					}
				})
			})
		}
		writers.Wait()

		n = n.Again()
		found, err := n.Owner().Find(t.Context(), node.Query{})
		must(t, err)
		listed := map[string]bool{}
		ids = nil
		for s := range found.All() {
			listed[s.ID], ids = true, append(ids, s.ID)
		}
		for _, l := range ledgers {
			for id, published := range l {
				if listed[id] != published {
					t.Fatalf("after kill %d, %s is listed: %v; acknowledged as published: %v", round+1, id, listed[id], published)
				}
			}
		}
	}
	testproc.AwaitAll(t, nodes{n, witness}, ids...)
	for _, id := range ids {
		must(t, serves(t, witness, n, id))
	}
	wantNoProblem(t, n)
}
