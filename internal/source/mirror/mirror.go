// Package mirror follows the Skill Index of a provider that speaks only HTTP.
package mirror

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"reflect"
	"time"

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
	// Client makes the requests; nil means a default. Whichever it is, the
	// Mirror limits time, size and redirects, and sends no cookies.
	Client *http.Client
	// Now is the clock; nil means time.Now.
	Now func() time.Time
	// OnChange receives each State that differs from the last. Run calls it, one call at a time.
	OnChange func(State)
}

// State is what a Mirror knows.
type State struct {
	// Index is the last good copy, without private entries or a proof. It is
	// nil if there is none or it is older than the TTL. Do not change it.
	Index *skill.Index
	// Problem says why the latest poll failed, and names the URL.
	Problem error
}

// Mirror polls one provider.
type Mirror struct {
	source   *source
	ttl      time.Duration
	now      func() time.Time
	onChange func(State)

	state     State
	confirmed time.Time // when the provider last stood by state.Index
}

// New checks the configuration. It makes no request.
func New(config Config) (*Mirror, error) {
	url, err := indexURL(config.URL)
	if err != nil {
		return nil, fmt.Errorf("mirror: %w", err)
	}
	if config.TTL <= 0 {
		return nil, fmt.Errorf("mirror of %s: the TTL is %v; it must be positive", url, config.TTL)
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.OnChange == nil {
		config.OnChange = func(State) {}
	}
	return &Mirror{source: newSource(url, config), ttl: config.TTL, now: config.Now, onChange: config.OnChange}, nil
}

// URL returns the address of the index, which is the same for every way to spell Config.URL.
func (m *Mirror) URL() string { return m.source.url }

// Run polls, at once and then at intervals, until ctx ends. Call it once.
func (m *Mirror) Run(ctx context.Context) {
	// Polls have their own goroutine so that a copy lapses on time even while one hangs.
	answers := make(chan State)
	go func() {
		defer close(answers)
		m.poll(ctx, answers)
	}()
	for {
		var lapse <-chan time.Time
		if m.state.Index != nil {
			lapse = time.After(m.confirmed.Add(m.ttl).Sub(m.now()))
		}
		next := m.state
		select {
		case answer, ok := <-answers:
			if !ok {
				return
			}
			if next.Problem = answer.Problem; answer.Problem == nil {
				next.Index, m.confirmed = answer.Index, m.now()
			}
		case <-lapse:
		}
		if next.Index != nil && m.now().Sub(m.confirmed) >= m.ttl {
			next.Index = nil
			if next.Problem == nil {
				next.Problem = fmt.Errorf("%s: no answer for %v", m.URL(), m.ttl)
			}
		}
		m.set(next)
	}
}

func (m *Mirror) poll(ctx context.Context, answers chan<- State) {
	defer m.source.close()
	interval := min(m.ttl/pollsPerTTL, longestInterval)
	for {
		index, retryAfter, err := m.source.fetch(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", m.URL(), err)
		}
		answers <- State{Index: index, Problem: err}
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(retryAfter, interval-rand.N(interval/5+1))):
		}
	}
}

func (m *Mirror) set(next State) {
	same := reflect.DeepEqual(next.Index, m.state.Index) && fmt.Sprint(next.Problem) == fmt.Sprint(m.state.Problem)
	m.state = next
	if !same {
		m.onChange(next)
	}
}
