// Package follow publishes what running MCP servers, A2A agents, MCP registries and
// folders of Agent Skills offer, and keeps that current. Put a Source in node.Config.Sources:
//
//	servers, err := follow.New(follow.Config{From: []string{".vscode/mcp.json"}, LookupEnv: os.LookupEnv})
//	...
//	n, err := node.Start(node.Config{Sources: []source.Source{servers}})
//
// An argument stands for targets, and watches the files that name them. A follower has what is known of
// one target. The Source runs those that the owner has approved, and an access.Book decides what they publish.
// A call goes by its route to a line, on which the checker of an offered server keeps a connection.
package follow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skillnode/skillnode/internal/base/git"
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/source/agentskills"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/internal/upstream/access"
	"github.com/skillnode/skillnode/internal/upstream/config"
	"github.com/skillnode/skillnode/internal/upstream/probe"
	"github.com/skillnode/skillnode/node/source"
)

// Bounds and defaults of Config.Interval.
const (
	DefaultInterval = 10 * time.Second
	MinInterval     = time.Second
)

// reportGap lets the changes of many servers, as at the start, share a snapshot.
const reportGap = 50 * time.Millisecond

// Config says what to follow.
type Config struct {
	// From has URLs of MCP servers, A2A agents and registries, and paths of MCP client configurations,
	// sources files, saved descriptions and folders of Agent Skills. The commands in a client
	// configuration are run, as this process's user.
	From []string
	// Interval is how often a running server is checked. Zero is DefaultInterval.
	Interval time.Duration
	// PublicURL is the node's, if it has one. Its domain starts the ids of Agent Skills.
	PublicURL string
	// LookupEnv gives the variables in those files their values. With nil, none has one.
	LookupEnv func(name string) (string, bool)
	// AutoApprove lets new and changed entries of files in a git work tree run at once. Otherwise they wait for Node.Approve.
	AutoApprove bool
	// AllowCalls offers every server and agent to every member, unless a sources file says less.
	AllowCalls bool
}

// Source is a source.Source and a source.Caller, for one node.
type Source struct {
	cfg       Config
	arguments []*argument
	slots     commandSlots
	changed   loop.Signal
	routes    atomic.Pointer[map[string]route] // by id, from the last decision

	// mu guards the rest, and parts of each argument and follower.
	mu        sync.Mutex
	start     func(*follower) // nil until the Source is followed
	approvals approvals
	book      *access.Book
	verdicts  []*access.Verdict // of the last decision
	saved     saved
}

// New reads the files and folders in cfg.From, and fails if one cannot be used at all. It makes no request and starts no command.
func New(cfg Config) (*Source, error) {
	cfg.Interval = cmp.Or(cfg.Interval, DefaultInterval)
	if cfg.Interval < MinInterval {
		return nil, fmt.Errorf("the interval must be at least %v", MinInterval)
	}
	s := &Source{
		cfg: cfg, changed: loop.NewSignal(), book: access.NewBook(),
		slots:     commandSlots{starting: make(chan struct{}, maxStarting), running: make(chan struct{}, maxRunning)},
		approvals: approvals{Files: map[string]bool{}, Entries: map[string][]form{}, Offers: map[string]offering{}},
		saved:     saved{values: map[string][]byte{}, listings: map[string][]access.Skill{}},
	}
	s.routes.Store(&map[string]route{})
	for _, from := range cfg.From {
		a, err := newArgument(s, from)
		if err != nil {
			return nil, err
		}
		s.arguments = append(s.arguments, a)
	}
	return s, nil
}

// Name implements source.Source.
func (*Source) Name() string { return "the followed sources" }

// Load has the skills of folders, and those that each server last listed.
func (s *Source) Load() (source.Snapshot, error) {
	if err := s.recall(); err != nil {
		return source.Snapshot{}, err
	}
	s.mu.Lock()
	s.inherit(s.saved.listings)
	s.reviewOffers()
	for _, a := range s.arguments {
		s.approvals.review(a.loaded, s.trusts)
	}
	s.schedule()
	s.mu.Unlock()
	return s.snapshot(), nil
}

// Follow reports changes until ctx ends, and returns once every session and command has ended.
func (s *Source) Follow(ctx context.Context, report func(source.Snapshot)) {
	running := loop.NewGroup()
	defer running.Stop()
	s.mu.Lock()
	s.start = func(f *follower) {
		ctx, stop := context.WithCancel(ctx)
		f.stop = stop
		known, line := f.state, f.line
		running.Go(func(context.Context) { s.run(ctx, f, known, line) })
	}
	s.schedule()
	s.mu.Unlock()
	for _, a := range s.arguments {
		running.Go(a.watch)
	}
	for loop.Sleep(ctx, reportGap) {
		select {
		case <-s.changed:
			report(s.snapshot())
		case <-ctx.Done():
		}
	}
}

func (s *Source) trusts(file string) bool { return s.cfg.AutoApprove || !git.MayChange(file) }

func (s *Source) followers() (all []*follower) {
	for _, a := range s.arguments {
		all = append(all, a.followers...)
	}
	return all
}

// replace gives an argument what its files say now.
func (s *Source) replace(a *argument, loaded config.Result, faults []error, followers []*follower) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.listings()
	for _, f := range a.followers {
		if f.stop != nil && !slices.Contains(followers, f) {
			f.stop()
		}
	}
	a.loaded, a.faults, a.followers = loaded, faults, followers
	s.inherit(before)
	s.reviewOffers()
	s.approvals.review(loaded, s.trusts)
	s.schedule()
	s.decide() // so that no call goes to a follower that has stopped
}

// inherit lets a new follower keep the skills of an earlier one until it has answered.
func (s *Source) inherit(listings map[string][]access.Skill) {
	for _, f := range s.followers() {
		if !f.active && f.folder == nil {
			f.state.skills = listings[f.listingKey()]
		}
	}
}

// schedule runs the followers that may be read, and stops the others. A folder is read in any case, to know what it hides.
func (s *Source) schedule() {
	followers := s.followers()
	var targets []upstream.Target
	for _, f := range followers {
		targets = append(targets, f.target)
	}
	isReadable := access.ReadableAmong(targets)
	for _, f := range followers {
		f.withheld = slices.ContainsFunc(f.target.Entries, s.approvals.waits) || !isReadable(f.target)
		f.active = f.folder != nil || !f.withheld
	}
	s.assignLines(followers)
	for _, f := range followers {
		switch {
		case f.active && f.stop == nil && s.start != nil:
			s.start(f)
		case !f.active && f.stop != nil:
			f.stop()
			f.stop, f.state = nil, state{}
			f.line = newLine()
		}
	}
	s.changed.Raise()
}

func (s *Source) run(ctx context.Context, f *follower, known state, line *line) {
	report := func(next state) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if ctx.Err() == nil {
			f.state = next
			s.changed.Raise()
		}
	}
	if f.folder != nil {
		f.folder.Follow(ctx, func(c agentskills.Contents) { report(stateOfFolder(c)) })
		return
	}
	c := checker{
		reader: probe.Reader{Target: f.target}, interval: s.cfg.Interval, relist: relistInterval,
		slots: s.slots, line: line, state: known, report: report,
	}
	c.run(ctx)
}
