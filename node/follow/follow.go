// Package follow publishes what running MCP servers, A2A agents, MCP registries and
// folders of Agent Skills offer, and keeps that current. Put a Source in node.Config.Sources:
//
//	servers, err := follow.New(follow.Config{From: []string{".vscode/mcp.json"}, LookupEnv: os.LookupEnv})
//	...
//	n, err := node.Start(node.Config{Sources: []source.Source{servers}})
//
// An argument stands for targets, and watches the files that name them. A follower
// checks one target. The Source joins what the followers have into snapshots.
package follow

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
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
}

// Source is a source.Source, for one node.
type Source struct {
	interval  time.Duration
	publicURL string
	arguments []*argument
	starts    chan struct{} // has an item for each command that is starting
	changed   loop.Signal
	running   sync.WaitGroup

	// mu guards each argument's followers and problems, and each follower's state.
	mu sync.Mutex
	// narrowest has the access of every id that has been published and was not public.
	narrowest map[string]skill.Access
}

// New reads the files and folders in cfg.From, and fails if one cannot be used at all. It makes no request and starts no command.
func New(cfg Config) (*Source, error) {
	s := &Source{
		interval: cmp.Or(cfg.Interval, DefaultInterval), publicURL: cfg.PublicURL, starts: make(chan struct{}, maxStarting),
		changed: loop.NewSignal(), narrowest: map[string]skill.Access{},
	}
	if s.interval < MinInterval {
		return nil, fmt.Errorf("the interval must be at least %v", MinInterval)
	}
	for _, from := range cfg.From {
		a, err := newArgument(s, from, cfg.LookupEnv)
		if err != nil {
			return nil, err
		}
		s.arguments = append(s.arguments, a)
	}
	return s, nil
}

// Name implements source.Source.
func (*Source) Name() string { return "the followed sources" }

// Load has only the skills of folders: nothing else is listed before its server has answered.
func (s *Source) Load() (source.Snapshot, error) { return s.snapshot(), nil }

// Follow reports changes until ctx ends, and returns once every session and command has ended.
func (s *Source) Follow(ctx context.Context, report func(source.Snapshot)) {
	defer s.running.Wait()
	for _, a := range s.arguments {
		s.running.Go(func() { a.watch(ctx) })
	}
	for loop.Sleep(ctx, reportGap) {
		select {
		case <-s.changed:
			report(s.snapshot())
		case <-ctx.Done():
		}
	}
}
