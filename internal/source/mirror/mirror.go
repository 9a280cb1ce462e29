// Package mirror follows the Skill Index of a provider that speaks only HTTP.
package mirror

import (
	"context"
	"net/http"
	"time"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/base/plain"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

const (
	// pollsPerTTL lets a few polls fail before the copy lapses.
	pollsPerTTL     = 4
	longestInterval = 2 * time.Minute
)

// Config configures a Mirror.
type Config struct {
	// URL is the provider's origin, a base path, or the full URL of its well-known index.
	URL string
	// TTL is how long a copy lasts after the provider last confirmed it.
	TTL time.Duration
	// Dir keeps the copy across a restart. Empty keeps it in memory.
	Dir string
	// Client supplies the transport, and nothing else; nil means a default.
	Client *http.Client
	Now    func() time.Time
}

// Mirror is the source of one provider's entries, as links. Private ones are left out.
type Mirror struct {
	cfg     Config
	fetcher *fetcher
	copy    savedCopy

	index    *skill.Index // the last good one, or nil
	snapshot source.Snapshot
}

// New checks the URL. It makes no request.
func New(cfg Config) (*Mirror, error) {
	url, err := indexURL(cfg.URL)
	if err != nil {
		return nil, err
	}
	return &Mirror{cfg: cfg, fetcher: newFetcher(url, cfg), copy: savedCopy{dir: cfg.Dir, url: url}}, nil
}

// Name implements source.Source.
func (m *Mirror) Name() string { return "the mirrored provider " + plain.Hide(m.fetcher.url) }

// Load returns the copy from the last run, for what is left of its TTL, so that a restart withdraws nothing.
func (m *Mirror) Load() (source.Snapshot, error) {
	if index, confirmed := m.copy.load(); index != nil {
		age := max(0, m.cfg.Now().Sub(confirmed))
		m.confirm(index, m.cfg.Now().Add(-age))
	}
	return m.snapshot, nil
}

// Follow polls, at once and then at intervals, until ctx ends.
func (m *Mirror) Follow(ctx context.Context, report func(source.Snapshot)) {
	defer m.fetcher.client.CloseIdleConnections()
	interval := min(m.cfg.TTL/pollsPerTTL, longestInterval)
	for {
		index, retryAfter, err := m.fetcher.fetch(ctx)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			err = m.copy.save(index, m.cfg.Now())
			m.confirm(index, m.cfg.Now())
		}
		m.snapshot.Problems = nil
		if err != nil {
			m.snapshot.Problems = []problem.Problem{problem.New(problem.Mirror, plain.Hide(m.fetcher.url), "%v", plain.HideIn(err))}
		}
		report(m.snapshot)
		if !loop.Sleep(ctx, max(retryAfter, loop.Jitter(interval))) {
			return
		}
	}
}

func (m *Mirror) confirm(index *skill.Index, at time.Time) {
	if index != m.index {
		m.index, m.snapshot.Skills = index, source.Links(index)
		for _, link := range m.snapshot.Skills {
			link.Mirrored = true
		}
	}
	m.snapshot.Expires = at.Add(m.cfg.TTL)
}
