package follow

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/upstream/a2aclient"
	"github.com/skillnode/skillnode/internal/upstream/probe"
)

const (
	maxFailures      = 3
	registryInterval = time.Hour
	// relistInterval is how often a command that is not offered is listed. The likes of npx may fetch a new release at any start.
	relistInterval = time.Hour
	// downRetry is how soon a server that is down is tried again. The tries between two checks do not count as failures.
	downRetry = time.Second
	// checkGap holds back a server that announces changes without a pause.
	checkGap = 250 * time.Millisecond
	// A waiting call cuts checkGap to callGap, and the pause after a failure to callRetry.
	callGap   = 10 * time.Millisecond
	callRetry = 250 * time.Millisecond
	// An offered command is started again after a pause that doubles from downRetry to maxRestartPause, until it has run for steadyTime.
	maxRestartPause = 5 * time.Minute
	steadyTime      = time.Minute
	// minPatience is the least time that a check gets.
	minPatience = 3 * time.Second

	// At most maxStarting commands start at once. One that takes over startTime makes room, until maxRunning run.
	maxStarting = 8
	startTime   = 3 * time.Second
	maxRunning  = 32
)

// commandSlots has an item in each channel for each command that is starting, or running.
type commandSlots struct{ starting, running chan struct{} }

// take waits until one more command may run.
func (slots commandSlots) take(ctx context.Context) (release func(), err error) {
	select {
	case slots.running <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case slots.starting <- struct{}{}:
	case <-ctx.Done():
		<-slots.running
		return nil, ctx.Err()
	}
	makeRoom := sync.OnceFunc(func() { <-slots.starting })
	slow := time.AfterFunc(startTime, makeRoom)
	return func() {
		slow.Stop()
		makeRoom()
		<-slots.running
	}, nil
}

// A checker asks one server, agent or registry what it has, again and again.
type checker struct {
	reader   probe.Reader
	interval time.Duration
	relist   time.Duration // see relistInterval
	slots    commandSlots
	line     *line
	state    state
	report   func(state)

	took         time.Duration // by the last check that passed
	unusable     error         // why the last answer gave no skills
	failures     int
	lastFailure  time.Time // that counted
	retryBackoff loop.Backoff
	startedAt    time.Time // of the command

	// What the last answer gives callers.
	agent *a2aclient.Agent
	tools map[string]liveTool
}

func (c *checker) run(ctx context.Context) {
	c.reader.OnChange = c.line.doubt
	defer c.reader.Close()
	defer c.dropAgent()
	defer c.line.tasks.Stop()
	for ctx.Err() == nil {
		began, doubts := time.Now(), c.line.beginCheck()
		c.reader.ForCalls = c.line.wanted.Load()
		err := c.check(ctx)
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, probe.ErrBusy):
			c.line.pause(ctx, c.period(), downRetry)
		case err != nil:
			c.line.connect(nil)
			c.fail(err, began)
			c.pauseAfter(ctx, err)
		case c.reader.Target.Path != "": // a file gets a new follower when it changes
			return
		default:
			c.line.connect(c.connection(doubts))
			c.failures, c.took = 0, time.Since(began)
			c.rest(ctx, began)
		}
	}
}

// rest waits after a check that passed, until the next is due.
func (c *checker) rest(ctx context.Context, began time.Time) {
	isCommand := c.reader.Target.Command != nil
	if !isCommand || time.Since(c.startedAt) > steadyTime {
		c.retryBackoff.Reset()
	}
	if !isCommand || c.reader.ForCalls {
		c.line.pause(ctx, checkGap, callGap)
		c.line.doubted.Wait(ctx, loop.Jitter(c.period())-time.Since(began))
	}
	switch {
	case !isCommand:
	case !c.reader.ForCalls || !c.line.wanted.Load():
		c.line.connect(nil)
		c.reader.Close()
		due := time.Now().Add(loop.Jitter(max(c.relist, c.interval)))
		for ctx.Err() == nil && !c.line.wanted.Load() && time.Now().Before(due) {
			if c.line.doubted.Wait(ctx, c.interval) && c.reader.IsOutdated() {
				return
			}
		}
	case !c.reader.IsRunning():
		c.reader.Close()
		c.pauseAfter(ctx, nil)
	case c.reader.IsOutdated() && !c.reader.Session().IsInUse():
		c.line.connect(nil)
		c.reader.Close()
	}
}

// pauseAfter waits after a failure, or after a command has ended. Only the server can keep a call waiting for long.
func (c *checker) pauseAfter(ctx context.Context, err error) {
	least := callRetry
	if failed, ok := errors.AsType[*probe.Error](err); ok {
		least = max(least, failed.RetryAfter)
	}
	c.line.pause(ctx, c.retryAfter(err), least)
}

func (c *checker) period() time.Duration {
	if c.reader.IsRegistry() {
		return max(registryInterval, c.interval)
	}
	return c.interval
}

func (c *checker) retryAfter(err error) time.Duration {
	c.retryBackoff.First, c.retryBackoff.Max = downRetry, c.period()
	failed, ok := errors.AsType[*probe.Error](err)
	switch {
	case !ok:
		failed = &probe.Error{}
	case failed.Down && c.reader.Target.URL != "" && !c.reader.IsRegistry():
		return max(loop.Jitter(downRetry), failed.RetryAfter)
	}
	if c.reader.Target.Command != nil && c.reader.ForCalls {
		c.retryBackoff.Max = maxRestartPause
	} else if c.reader.Target.URL == "" || c.reader.IsRegistry() { // each try is costly
		c.retryBackoff.First, c.retryBackoff.Max = c.interval, max(registryInterval, c.interval)
	}
	return max(c.retryBackoff.Next(), failed.RetryAfter)
}

func (c *checker) check(ctx context.Context) error {
	documents, err := c.read(ctx)
	if errors.Is(err, probe.ErrUnchanged) {
		return c.unusable
	}
	if err != nil {
		return err
	}
	result, err := convert.Convert(c.reader.Target, documents...)
	if err != nil {
		c.unusable = errors.New(convert.NewSource(c.reader.Target).Clean(err.Error()))
		return c.unusable
	}
	c.unusable = nil
	next := stateOfResult(result)
	c.prepareCalls(&next, documents)
	c.set(next)
	return nil
}

func (c *checker) read(ctx context.Context) ([]convert.Document, error) {
	switch {
	case c.reader.IsRunning(): // it takes no slot, or offered commands would leave none
	case c.reader.Target.Command != nil:
		release, err := c.slots.take(ctx)
		if err != nil {
			return nil, err
		}
		defer release()
		c.startedAt = time.Now()
	case c.took > 0 && len(c.state.skills) > 0 && !c.reader.IsRegistry():
		// The skills of a frozen server must not stay listed for the reader's own, longer, limits.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(c.interval, minPatience)+2*c.took)
		defer cancel()
	}
	return c.reader.Read(ctx)
}

func (c *checker) fail(err error, began time.Time) {
	if c.failures == 0 || began.Sub(c.lastFailure) >= c.period()*3/4 { // the shortest that Jitter makes it
		c.failures, c.lastFailure = c.failures+1, began
	}
	next := c.state
	if c.failures >= maxFailures {
		next = state{}
	}
	next.checked, next.err = true, err.Error()
	if next.err != c.state.err || len(next.skills) != len(c.state.skills) {
		c.set(next)
	}
}

func (c *checker) set(next state) {
	c.state = next
	c.report(next)
}
