package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node/call"
)

const (
	inFlight = 64
	// orderMark starts the id of each order, so that a log which has an argument or a result can be told.
	orderMark = "confidential-"
	// retryPause keeps callers from spinning while something is down.
	retryPause = 50 * time.Millisecond
)

// A callFunc is a way in. Its error is a *call.Error.
type callFunc func(ctx context.Context, skill string, arguments []byte) (result []byte, err error)

// throughBridge calls as the owner of a node's bridge.
func throughBridge(n *testproc.Node) callFunc {
	owner := n.Owner()
	return func(ctx context.Context, skill string, arguments []byte) ([]byte, error) {
		return owner.Call(ctx, "", skill, call.Request{Arguments: arguments})
	}
}

// An attempt is one call, with an id that no other has.
type attempt struct {
	order
	tool    string
	ended   atomic.Bool
	failure *call.Error // set before ended
}

// callers makes calls of one server, and remembers how each ended.
type callers struct {
	t       *testing.T
	journal journal
	call    callFunc
	running sync.WaitGroup

	mu       sync.Mutex
	attempts []*attempt
}

// lastOrder makes ids unique among all callers of a server.
var lastOrder atomic.Int64

// newCallers returns once a call has been answered.
func newCallers(t *testing.T, j journal, way callFunc) *callers {
	t.Helper()
	c := &callers{t: t, journal: j, call: way}
	t.Cleanup(c.running.Wait) // the test's context has ended by then
	c.awaitAnswer()
	return c
}

func (c *callers) prepare(tool string, o order) *attempt {
	o.ID = fmt.Sprint(orderMark, lastOrder.Add(1))
	a := &attempt{order: o, tool: tool}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.attempts = append(c.attempts, a)
	return a
}

// send makes the call, and fails the test if it gets the answer of another.
func (c *callers) send(a *attempt) {
	defer a.ended.Store(true)
	arguments, _ := json.Marshal(a.order) // it has only text and a number
	result, err := c.call(c.t.Context(), c.journal.skill(a.tool), arguments)
	if err == nil {
		if err := a.checkAnswer(result); err != nil {
			c.t.Error(err)
		}
		return
	}
	if !errors.As(err, &a.failure) {
		c.t.Errorf("%s: the error does not say whether the call ran: %v", a.ID, err)
	}
}

func (o order) checkAnswer(result []byte) error {
	var answer struct {
		Content []struct {
			Text string `json:"text"`
		} `json:"content"`
	}
	err := json.Unmarshal(result, &answer)
	if err != nil || len(answer.Content) != 1 || answer.Content[0].Text != o.ID+strings.Repeat(" ", o.Padding) {
		return fmt.Errorf("%s was answered with %d bytes: %.200s", o.ID, len(result), result)
	}
	return nil
}

// start makes that many writes at once, and does not wait.
func (c *callers) start(count int, o order) (started []*attempt) {
	for range count {
		a := c.prepare("write", o)
		started = append(started, a)
		c.running.Go(func() { c.send(a) })
	}
	return started
}

// hold starts writes, and returns once the server has them all. It answers them after release.
func (c *callers) hold(count, padding int) (held []*attempt, release func()) {
	c.t.Helper()
	gate := filepath.Join(c.t.TempDir(), "open")
	held = c.start(count, order{Gate: gate, Padding: padding})
	c.journal.await(callRan, idsOf(held)...)
	return held, func() { must(c.t, os.WriteFile(gate, nil, 0o600)) }
}

// awaitAnswer makes new calls until one is answered.
func (c *callers) awaitAnswer() {
	c.t.Helper()
	testkit.Eventually(c.t, func() error {
		if a := awaitEnd(c.t, c.start(1, order{}))[0]; a.failure != nil {
			return a.failure
		}
		return nil
	})
}

// A flood is inFlight callers, of which each makes one call after another. A quarter of them only read.
type flood struct {
	t       *testing.T
	answers [inFlight]atomic.Int64
	stopped atomic.Bool
	left    atomic.Int64 // callers that have not stopped
}

func (c *callers) flood() *flood {
	f := &flood{t: c.t}
	f.left.Store(inFlight)
	for i := range inFlight {
		tool := "write"
		if i%4 == 0 {
			tool = "read"
		}
		c.running.Go(func() {
			defer f.left.Add(-1)
			for !f.stopped.Load() && c.t.Context().Err() == nil {
				a := c.prepare(tool, order{})
				c.send(a)
				if a.failure == nil {
					f.answers[i].Add(1)
				} else {
					loop.Sleep(c.t.Context(), retryPause)
				}
			}
		})
	}
	return f
}

// awaitAnswers waits until each caller has had the answer to a call that it began from now on.
func (f *flood) awaitAnswers() {
	f.t.Helper()
	var before [inFlight]int64
	for i := range before {
		before[i] = f.answers[i].Load()
	}
	testkit.Eventually(f.t, func() error {
		for i := range before {
			if f.answers[i].Load() < before[i]+2 { // the first may have been under way
				return fmt.Errorf("caller %d gets no answer", i)
			}
		}
		return nil
	})
}

func (f *flood) stop() {
	f.t.Helper()
	f.stopped.Store(true)
	testkit.Eventually(f.t, func() error {
		if left := f.left.Load(); left > 0 {
			return fmt.Errorf("%d calls have not ended", left)
		}
		return nil
	})
}

// checkJournal holds what each caller was told against what the server did. All calls must have ended.
func (c *callers) checkJournal() {
	c.t.Helper()
	runs := c.journal.counts(callRan)
	outcomes := map[call.Outcome]int{}
	for _, a := range c.attempts {
		outcome := call.Ran
		if a.failure != nil {
			outcome = a.failure.Outcome
		}
		outcomes[outcome]++
		switch n := runs[a.ID]; {
		case n > 1 && a.tool == "write", n > 0 && outcome == call.NotRun, n == 0 && outcome == call.Ran:
			c.t.Errorf("the %s %s ran %d times, and its failure is %v", a.tool, a.ID, n, a.failure)
		case outcome != call.Ran && outcome != call.NotRun && outcome != call.MayHaveRun:
			c.t.Errorf("%s has the outcome %q", a.ID, outcome)
		}
	}
	c.t.Logf("calls by outcome: %v", outcomes)
}

func idsOf(attempts []*attempt) (ids []string) {
	for _, a := range attempts {
		ids = append(ids, a.ID)
	}
	return ids
}

func awaitEnd(t *testing.T, attempts []*attempt) []*attempt {
	t.Helper()
	testkit.Eventually(t, func() error {
		for _, a := range attempts {
			if !a.ended.Load() {
				return fmt.Errorf("%s has not ended", a.ID)
			}
		}
		return nil
	})
	return attempts
}

func wantAnswered(t *testing.T, attempts []*attempt) {
	t.Helper()
	for _, a := range awaitEnd(t, attempts) {
		if a.failure != nil {
			t.Fatalf("%s: %v", a.ID, a.failure)
		}
	}
}

func wantUnavailable(t *testing.T, attempts []*attempt, outcome call.Outcome) {
	t.Helper()
	for _, a := range awaitEnd(t, attempts) {
		if a.failure == nil || a.failure.Reason != call.Unavailable || a.failure.Outcome != outcome {
			t.Fatalf("%s has the failure %#v, want the outcome %q", a.ID, a.failure, outcome)
		}
	}
}

func wantInFlight(t *testing.T, attempts []*attempt) {
	t.Helper()
	for _, a := range attempts {
		if a.ended.Load() {
			t.Fatalf("%s has ended, with the failure %v", a.ID, a.failure)
		}
	}
}
