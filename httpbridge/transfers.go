package httpbridge

import (
	"sync"
	"time"
)

const (
	// stallTime is how long a reader may leave one write waiting while others need its room.
	stallTime = 2 * time.Second
	roomPoll  = 20 * time.Millisecond
)

// transfers are the large answers being sent. When there is no room for
// another, the reader that has stalled longest is cut off to make some.
type transfers struct {
	mu    sync.Mutex
	calls map[*call]struct{}
}

// begin waits for take to succeed. If it does, the handler calls end before it returns.
func (t *transfers) begin(c *call, patience time.Duration, take func() bool) error {
	for waited := time.Duration(0); !take(); waited += roomPoll {
		if waited >= patience || c.r.Context().Err() != nil {
			return errBusy("large answers")
		}
		t.cutLongestStalled()
		time.Sleep(roomPoll)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.calls[c] = struct{}{}
	return nil
}

func (t *transfers) end(c *call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.calls, c)
}

func (t *transfers) cutLongestStalled() {
	t.mu.Lock()
	defer t.mu.Unlock()
	var longest *call
	earliest := time.Now().Add(-stallTime).UnixNano()
	for c := range t.calls {
		if since := c.writingSince.Load(); since != 0 && since < earliest {
			longest, earliest = c, since
		}
	}
	if longest != nil {
		delete(t.calls, longest)
		longest.allowWriting(-time.Second)
	}
}
