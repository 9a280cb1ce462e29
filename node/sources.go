package node

import (
	"fmt"
	"slices"

	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/store"
)

// sourceMemory is one source's part of node.db.
type sourceMemory struct {
	disk   *store.Store
	source string
}

func (m sourceMemory) Recall() (map[string][]byte, error) { return m.disk.SourceValues(m.source) }

func (m sourceMemory) Keep(changes map[string][]byte) error {
	return m.disk.SetSourceValues(m.source, changes)
}

// lendMemories goes by a source's name, and by its place among those of that name.
func (n *Node) lendMemories() {
	count := map[string]int{}
	for _, s := range n.cfg.Sources {
		if r, ok := s.(source.Rememberer); ok && n.disk != nil {
			count[s.Name()]++
			r.UseMemory(sourceMemory{n.disk, fmt.Sprint(s.Name(), " ", count[s.Name()])})
		}
	}
}

func (n *Node) approvers() (all []source.Approver) {
	for _, s := range n.cfg.Sources {
		if a, ok := s.(source.Approver); ok {
			all = append(all, a)
		}
	}
	return all
}

// Requests returns what the node's sources hold back until its owner approves.
func (n *Node) Requests() []source.Request {
	all := []source.Request{}
	for _, a := range n.approvers() {
		all = append(all, a.Requests()...)
	}
	return all
}

// Approve grants the requests of those names for good. If one names none, it is ErrNotFound and grants nothing.
func (n *Node) Approve(names ...string) error {
	return n.change(func() error {
		requests := n.Requests()
		for _, name := range names {
			if !slices.ContainsFunc(requests, func(r source.Request) bool { return r.Name == name }) {
				return fmt.Errorf("%w: nothing named %.80q waits for approval; skillnode approve lists what does", ErrNotFound, name)
			}
		}
		for _, a := range n.approvers() {
			if err := a.Approve(names); err != nil {
				return err
			}
		}
		return nil
	})
}
