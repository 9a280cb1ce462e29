package node

import (
	"sync"

	"github.com/skillnode/skillnode/internal/source/mirror"
	"github.com/skillnode/skillnode/skill"
)

// mirrored is a mirror and the last thing wrong with it.
type mirrored struct {
	*mirror.Mirror
	mu      sync.Mutex
	problem error
}

func (n *Node) setUpMirrors() error {
	for number, url := range n.cfg.Mirrors {
		m := &mirrored{}
		var last *skill.Index
		var err error
		m.Mirror, err = mirror.New(mirror.Config{URL: url, TTL: n.cfg.TTL, Now: n.cfg.Now, OnChange: func(state mirror.State) {
			if state.Index != last {
				last = state.Index
				n.own.SetMirror(number, state.Index)
			}
			m.mu.Lock()
			defer m.mu.Unlock()
			m.problem = state.Problem
		}})
		if err != nil {
			return &ConfigError{"Mirrors", err}
		}
		n.mirrors = append(n.mirrors, m)
	}
	return nil
}

func (m *mirrored) err() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.problem
}
