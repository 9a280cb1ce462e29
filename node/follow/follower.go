package follow

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/source/agentskills"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/internal/upstream/probe"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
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

	// At most maxStarting commands start at once. One that takes over startTime makes room, so that it delays no other.
	maxStarting = 8
	startTime   = 3 * time.Second
)

// A follower checks one target.
type follower struct {
	source *Source
	target upstream.Target
	key    key
	name   string
	stop   context.CancelFunc // nil until it runs
	state  state

	folder *folder // nil unless the target is one, and then the rest is not used

	reader       probe.Reader
	took         time.Duration // by the last check that passed
	unusable     error         // why the last answer gave no skills
	failures     int
	lastFailure  time.Time // that counted
	retryBackoff loop.Backoff
}

// state is what a follower has found. Its slices are replaced, and never modified.
type state struct {
	checked        bool
	skills         []*source.Skill
	notes, skipped []string
	err            string
	agentSkills    map[*source.Skill]*agentskills.Skill // a folder's, by each of skills
}

func newFollower(s *Source, target upstream.Target, k key) *follower {
	if target.Folder != "" {
		return newFolderFollower(s, target, k)
	}
	src := convert.NewSource(target)
	name := src.Shown
	if entry := src.Clean(target.Name); target.URL != "" && entry != "" && entry != name {
		name = entry + " (" + name + ")"
	}
	return &follower{source: s, target: target, key: k, name: name, reader: probe.Reader{Target: target}}
}

// succeeds reports whether f has an edited form of the entry of old, and may publish all that old did.
func (f *follower) succeeds(old *follower) bool {
	a, b := f.target, old.target
	return a.Folder == "" && a.Name == b.Name && a.Path == b.Path && (a.Name != "" || f.name == old.name) && a.Options == b.Options &&
		(a.EnabledTools == nil) == (b.EnabledTools == nil) && slices.Equal(a.EnabledTools, b.EnabledTools) && slices.Equal(a.DisabledTools, b.DisabledTools)
}

func (f *follower) run(ctx context.Context) {
	if f.folder != nil {
		f.folder.watcher.Follow(ctx, func(c agentskills.Contents) { f.set(stateOfFolder(c)) })
		return
	}
	announced := loop.NewSignal()
	f.reader.OnChange = announced.Raise
	defer f.reader.Close()
	for {
		began := time.Now()
		err := f.check(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			f.fail(err, began)
			loop.Sleep(ctx, f.retryAfter(err))
		case f.target.URL == "": // a command or a file gets a new follower when it changes
			return
		default:
			f.failures, f.took = 0, time.Since(began)
			f.retryBackoff.Reset()
			loop.Sleep(ctx, checkGap)
			announced.Wait(ctx, loop.Jitter(f.period())-time.Since(began))
		}
		if ctx.Err() != nil {
			return
		}
	}
}

func (f *follower) period() time.Duration {
	if f.reader.IsRegistry() {
		return max(registryInterval, f.source.interval)
	}
	return f.source.interval
}

func (f *follower) retryAfter(err error) time.Duration {
	f.retryBackoff.First, f.retryBackoff.Max = downRetry, f.period()
	failed, ok := errors.AsType[*probe.Error](err)
	switch {
	case !ok:
		failed = &probe.Error{}
	case failed.Down && f.target.URL != "" && !f.reader.IsRegistry():
		return max(loop.Jitter(downRetry), failed.RetryAfter)
	}
	if f.target.URL == "" || f.reader.IsRegistry() { // each try is costly
		f.retryBackoff.First, f.retryBackoff.Max = f.source.interval, max(registryInterval, f.source.interval)
	}
	return max(f.retryBackoff.Next(), failed.RetryAfter)
}

func (f *follower) check(ctx context.Context) error {
	documents, err := f.read(ctx)
	if errors.Is(err, probe.ErrUnchanged) {
		return f.unusable
	}
	if err != nil {
		return err
	}
	found, err := stateOf(f.target, documents)
	f.unusable = err
	if err == nil {
		f.set(found)
	}
	return err
}

func (f *follower) read(ctx context.Context) ([]convert.Document, error) {
	switch {
	case f.target.Command != nil:
		select {
		case f.source.starts <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		makeRoom := sync.OnceFunc(func() { <-f.source.starts })
		defer makeRoom()
		defer time.AfterFunc(startTime, makeRoom).Stop()
	case f.took > 0 && len(f.state.skills) > 0 && !f.reader.IsRegistry():
		// The skills of a frozen server must not stay listed for the reader's own, longer, limits.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(f.source.interval, minPatience)+2*f.took)
		defer cancel()
	}
	return f.reader.Read(ctx)
}

func (f *follower) fail(err error, began time.Time) {
	if f.failures == 0 || began.Sub(f.lastFailure) >= f.period()*3/4 { // the shortest that Jitter makes it
		f.failures, f.lastFailure = f.failures+1, began
	}
	next := f.state
	if f.failures >= maxFailures {
		next = state{}
	}
	next.checked, next.err = true, err.Error()
	if next.err != f.state.err || len(next.skills) != len(f.state.skills) {
		f.set(next)
	}
}

func (f *follower) set(next state) {
	f.source.mu.Lock()
	defer f.source.mu.Unlock()
	f.state = next
	f.source.changed.Raise()
}

func stateOf(target upstream.Target, documents []convert.Document) (state, error) {
	src := convert.NewSource(target)
	result, err := convert.Convert(target, documents...)
	if err != nil {
		return state{}, errors.New(src.Clean(err.Error()))
	}
	found := state{checked: true}
	for _, converted := range result.Skills {
		parsed, err := source.Parse(converted.Descriptor)
		if err != nil {
			result.Skipped = append(result.Skipped, src.Remark(converted.ID, err.Error()))
			continue
		}
		parsed[0].Native = converted.Native
		parsed[0].Provider = skill.Provider{} // or the node would take one server's name as its own
		found.skills = append(found.skills, parsed[0])
	}
	found.notes, found.skipped = firstFew(result.Notes), firstFew(result.Skipped)
	return found, nil
}
