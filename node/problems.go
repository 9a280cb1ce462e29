package node

import (
	"cmp"
	"errors"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/node/problem"
)

// maxProblemsOfKind keeps a folder of broken files, or a flood of publishers, from drowning the rest.
const maxProblemsOfKind = 100

// Problems says what is not published, and why the node is alone or incomplete.
func (n *Node) Problems() []Problem {
	found := slices.Concat(n.own.Problems(), n.network.Problems(), n.replicaProblems(), n.storageProblems())
	for _, m := range n.mirrors {
		if err := m.err(); err != nil {
			found = append(found, problem.New(problem.Mirror, m.URL(), "%v", err))
		}
	}
	for _, outbox := range n.outboxes {
		if err := outbox.Err(); err != nil {
			found = append(found, problem.New(problem.Share, outbox.To.String(), "private skills are not reaching this peer: %v", err))
		}
	}
	slices.SortFunc(found, func(a, b problem.Problem) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Message, b.Message))
	})

	problems, count := []Problem{}, map[problem.Kind]int{}
	for i, p := range found {
		if count[p.Kind]++; count[p.Kind] > maxProblemsOfKind {
			if i+1 < len(found) && found[i+1].Kind == p.Kind {
				continue
			}
			p = problem.New(p.Kind, "", "and %d more of this kind", count[p.Kind]-maxProblemsOfKind)
		}
		problems = append(problems, p)
	}
	return problems
}

func (n *Node) replicaProblems() (problems []problem.Problem) {
	report := n.replica.Report()
	add := func(kind problem.Kind, publisher peer.ID, format string, args ...any) {
		problems = append(problems, problem.New(kind, publisher.String(), format, args...))
	}
	for _, publisher := range report.Stalled {
		add(problem.MissingPages, publisher, "no peer has supplied the pages of this publisher's latest list")
	}
	for _, publisher := range report.Dropped {
		add(problem.CacheFull, publisher, "the cache is full, so this publisher, the largest, is left out; raise the cache limits or block it")
	}
	for _, refusal := range report.Refused {
		switch {
		case errors.Is(refusal.Cause, replica.ErrFromFuture):
			add(problem.ClockSkew, refusal.Publisher, "its list was %v; one of the two clocks is wrong", refusal.Cause)
		case errors.Is(refusal.Cause, replica.ErrNoSlot):
			add(problem.CacheFull, refusal.Publisher, "the cache is full: %v; raise the limit on publishers", refusal.Cause)
		default:
			add(problem.BadPublisher, refusal.Publisher, "its list was refused: %v", refusal.Cause)
		}
	}
	return problems
}

func (n *Node) storageProblems() (problems []problem.Problem) {
	if n.disk == nil {
		return nil
	}
	if err := n.cache.Err(); err != nil {
		problems = append(problems, problem.New(problem.Storage, "cache.db", "the cache is not being saved: %v", err))
	}
	if count, cause := n.disk.CacheResets(); count > 0 {
		problems = append(problems, problem.New(problem.Storage, "cache.db", "the cache was set aside, and is filled again from peers: %v", cause))
	}
	return problems
}
