package node

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/node/problem"
)

const (
	// maxProblemsOfKind keeps a folder of broken files, or a flood of publishers, from drowning the rest.
	maxProblemsOfKind = 100

	// Counting the node's own problems waits for any change in progress, and then describes each rejected
	// skill. So a count is used for countLife, and after waiting countWait a caller gets the one before.
	countLife = 5 * time.Second
	countWait = 250 * time.Millisecond
)

var (
	publicKinds = []problem.Kind{
		problem.Refused, problem.TimedOut, problem.WrongPeerID, problem.WrongNetworkKey, problem.NotMember, problem.Unreachable,
		problem.NotJoined, problem.NoFullNode, problem.ClockSkew, problem.CacheFull, problem.MissingPages, problem.BadPublisher, problem.BadPeer,
		problem.Mirror, problem.Storage, problem.Embeddings, problem.DuplicateIdentity,
	}
	// A private skill can cause these.
	privateKinds = []problem.Kind{problem.File, problem.Skill, problem.Unsigned, problem.Source, problem.Share}
)

// Problems says what is not published, and why the node is alone or incomplete.
func (n *Node) Problems() []Problem {
	found := slices.Concat(n.publishingProblems(), n.networkProblems())
	slices.SortFunc(found, func(a, b problem.Problem) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Message, b.Message))
	})

	names := map[string]string{}
	if len(found) > 0 {
		for _, s := range n.Nodes(true) {
			names[s.PeerID] = s.Name
		}
	}
	problems, count := []Problem{}, map[problem.Kind]int{}
	for i, p := range found {
		count[p.Kind]++
		if count[p.Kind] > maxProblemsOfKind {
			if i+1 < len(found) && found[i+1].Kind == p.Kind {
				continue
			}
			p = problem.New(p.Kind, "", "and %d more of this kind", count[p.Kind]-maxProblemsOfKind)
		}
		problems = append(problems, p.Named(cmp.Or(p.Name, names[p.Subject])))
	}
	return problems
}

// Notes has, in the form of problems, what is no fault but may not be what the owner meant. They may name private skills.
func (n *Node) Notes() []Problem { return n.own.Notes() }

func (in inside) ProblemCounts(private bool) map[problem.Kind]int {
	n := in.node
	counts := countByKind(n.networkProblems())
	for kind, count := range n.ownProblems.get(n.background, n.publishingProblems) {
		// A program's own source may report any kind, about any skill.
		if private || kind == problem.Mirror || kind == problem.DuplicateIdentity {
			counts[kind] += count
		}
	}
	known := publicKinds
	if private {
		known = slices.Concat(known, privateKinds)
	}
	for _, kind := range known {
		counts[kind] += 0
	}
	return counts
}

// networkProblems depend on no private skill.
func (n *Node) networkProblems() []Problem {
	return slices.Concat(
		n.network.Problems(), n.teamProblems(), n.replica.Problems(), n.cache.Problems(), n.logProblems(), n.cloneProblems(),
		n.meanings.Problems(false),
	)
}

// cloneProblems reports a lone node that has only its own identity to join, at an address that is not
// its own. A seed may be among its own peers, so those are never called, and no call could fail.
func (n *Node) cloneProblems() []Problem {
	seeds := n.cfg.seeds
	if len(seeds) == 0 || slices.ContainsFunc(seeds, func(seed peer.AddrInfo) bool { return seed.ID != n.id }) || len(n.network.Peers()) > 0 {
		return nil
	}
	listening, _ := n.host.Network().InterfaceListenAddresses() // without them, the announced ones must do
	own := slices.Concat(listening, n.host.Addrs())
	if slices.ContainsFunc(seeds, func(seed peer.AddrInfo) bool { return slices.ContainsFunc(own, seed.Addrs[0].Equal) }) {
		return nil
	}
	return []Problem{problem.New(problem.DuplicateIdentity, n.idText, "its only peer, at %s, has this node's own identity, so it joins nobody; "+
		"if that is another node and this one a copy of it, give this one an identity.key of its own", seeds[0].Addrs[0])}
}

func (n *Node) publishingProblems() []Problem {
	return slices.Concat(n.own.Problems(), n.offerProblems(), n.versions.problems(), n.meanings.Problems(true), n.outboxes.Problems())
}

func countByKind(problems []Problem) map[problem.Kind]int {
	counts := map[problem.Kind]int{}
	for _, p := range problems {
		counts[p.Kind]++
	}
	return counts
}

// problemCounter keeps a recent count of problems that are slow to list.
type problemCounter struct {
	mu        sync.Mutex
	counts    map[problem.Kind]int // replaced, and never modified
	countedAt time.Time
	counting  chan struct{} // closed when the count in progress ends; nil if there is none
}

func (c *problemCounter) get(tasks *loop.Group, list func() []Problem) map[problem.Kind]int {
	if done := c.recountIfOld(tasks, list); done != nil {
		select {
		case <-done:
		case <-time.After(countWait):
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts
}

func (c *problemCounter) recountIfOld(tasks *loop.Group, list func() []Problem) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counting != nil || time.Since(c.countedAt) < countLife {
		return c.counting
	}
	started := tasks.Go(func(context.Context) {
		counts := countByKind(list())
		c.mu.Lock()
		defer c.mu.Unlock()
		close(c.counting)
		c.counts, c.countedAt, c.counting = counts, time.Now(), nil
	})
	if started {
		c.counting = make(chan struct{})
	}
	return c.counting
}
