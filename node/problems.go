package node

import (
	"cmp"
	"slices"

	"github.com/skillnode/skillnode/node/problem"
)

// maxProblemsOfKind keeps a folder of broken files, or a flood of publishers, from drowning the rest.
const maxProblemsOfKind = 100

// Problems says what is not published, and why the node is alone or incomplete.
func (n *Node) Problems() []Problem {
	found := slices.Concat(n.own.Problems(), n.network.Problems(), n.replica.Problems(), n.cache.Problems())
	for _, outbox := range n.writer.outboxes {
		found = append(found, outbox.Problems()...)
	}
	slices.SortFunc(found, func(a, b problem.Problem) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Message, b.Message))
	})

	problems, count := []Problem{}, map[problem.Kind]int{}
	for i, p := range found {
		count[p.Kind]++
		if count[p.Kind] > maxProblemsOfKind {
			if i+1 < len(found) && found[i+1].Kind == p.Kind {
				continue
			}
			p = problem.New(p.Kind, "", "and %d more of this kind", count[p.Kind]-maxProblemsOfKind)
		}
		problems = append(problems, p)
	}
	return problems
}
