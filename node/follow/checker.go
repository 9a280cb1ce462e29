package follow

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/upstream/probe"
)

const (
	maxFailures      = 3
	registryInterval = time.Hour
	// downRetry is how soon a server that is down is tried again. The tries between two checks do not count as failures.
	downRetry = time.Second
	// checkGap holds back a server that announces changes without a pause.
	checkGap = 250 * time.Millisecond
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
	slots    commandSlots
	state    state
	report   func(state)

	took         time.Duration // by the last check that passed
	unusable     error         // why the last answer gave no skills
	failures     int
	lastFailure  time.Time // that counted
	retryBackoff loop.Backoff
}

func (c *checker) run(ctx context.Context) {
	announced := loop.NewSignal()
	c.reader.OnChange = announced.Raise
	defer c.reader.Close()
	for {
		began := time.Now()
		err := c.check(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			c.fail(err, began)
			loop.Sleep(ctx, c.retryAfter(err))
		case c.reader.Target.URL == "": // a command or a file gets a new follower when it changes
			return
		default:
			c.failures, c.took = 0, time.Since(began)
			c.retryBackoff.Reset()
			loop.Sleep(ctx, checkGap)
			announced.Wait(ctx, loop.Jitter(c.period())-time.Since(began))
		}
		if ctx.Err() != nil {
			return
		}
	}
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
	if c.reader.Target.URL == "" || c.reader.IsRegistry() { // each try is costly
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
	c.set(stateOfResult(result))
	return nil
}

func (c *checker) read(ctx context.Context) ([]convert.Document, error) {
	switch {
	case c.reader.Target.Command != nil:
		release, err := c.slots.take(ctx)
		if err != nil {
			return nil, err
		}
		defer release()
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
