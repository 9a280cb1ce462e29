package follow

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/upstream/a2aclient"
	"github.com/skillnode/skillnode/internal/upstream/mcpclient"
	"github.com/skillnode/skillnode/node/call"
)

// callWait is how long a call waits for a server that is starting, or has gone.
const callWait = 10 * time.Second

// A line joins a server's callers to its checker, which alone connects and lists. Whatever suggests that the server's
// tools or session have changed is a doubt, and a call goes out only after a check that began after each earlier doubt.
type line struct {
	tasks   *loop.Group // stopped with the checker
	owners  *a2aclient.Owners
	wanted  atomic.Bool // the server is offered, and this is the line that takes its calls
	doubts  atomic.Int64
	doubted loop.Signal // for the checker
	awaited loop.Signal // by a call

	mu      sync.Mutex
	current *connection   // nil while the server is down
	changed chan struct{} // closed when that is replaced
}

// A connection is what one check found.
type connection struct {
	session *mcpclient.Session // or else
	agent   *a2aclient.Agent
	tools   map[string]liveTool // by name: those that are published
	settled int64               // the number of doubts before the check
}

type liveTool struct {
	definition
	mcp *mcpclient.Tool // nil for an agent's skill
}

func newLine() *line {
	return &line{
		tasks: loop.NewGroup(), owners: a2aclient.NewOwners(),
		doubted: loop.NewSignal(), awaited: loop.NewSignal(), changed: make(chan struct{}),
	}
}

func (l *line) setWanted(wanted bool) {
	if l.wanted.Swap(wanted) != wanted {
		l.doubted.Raise()
	}
}

// doubt never blocks.
func (l *line) doubt() {
	l.doubts.Add(1)
	l.doubted.Raise()
}

func (l *line) connect(c *connection) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.current = c
	close(l.changed)
	l.changed = make(chan struct{})
}

// await returns a connection that is beyond doubt, and asks the checker for one if need be.
func (l *line) await(ctx context.Context) (*connection, *call.Error) {
	doubts := l.doubts.Load()
	var deadline <-chan time.Time
	for {
		l.mu.Lock()
		c, changed := l.current, l.changed
		l.mu.Unlock()
		if c != nil && c.settled >= doubts && (c.session == nil || !c.session.HasEnded()) {
			return c, nil
		}
		if deadline == nil {
			deadline = time.After(callWait)
		}
		l.awaited.Raise()
		l.doubted.Raise()
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, call.Refuse(call.Cancelled, "the call was given up while it waited for the server")
		case <-deadline:
			return nil, call.Refuse(call.Unavailable, "the server is down or does not answer; its publisher's status says why")
		case <-l.tasks.Context().Done():
			return nil, call.Refuse(call.Unavailable, "the server is no longer followed")
		}
	}
}

// pause waits for d, or once a call is waiting, only for least.
func (l *line) pause(ctx context.Context, d, least time.Duration) {
	loop.Sleep(ctx, min(d, least))
	if d > least {
		l.awaited.Wait(ctx, d-least)
	}
}

// beginCheck returns the number of doubts that the check will settle.
func (l *line) beginCheck() int64 {
	for _, signal := range []loop.Signal{l.doubted, l.awaited} {
		select {
		case <-signal:
		default:
		}
	}
	return l.doubts.Load()
}
