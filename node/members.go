package node

import (
	"context"
	"errors"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/publisher"
	"github.com/skillnode/skillnode/internal/team"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/problem"
)

// teamChanged brings every part in line with the membership. When it returns, the node neither lists nor serves one that is out.
func (n *Node) teamChanged(news []team.News) {
	n.network.ReviewMembers()
	n.replica.Review()
	if n.cfg.picksByName() && slices.ContainsFunc(news, func(one team.News) bool { return one.Kind == team.Grouping }) {
		n.network.SyncSoon()
	}
	n.inbox.Review()
	n.running.review()
	n.outboxes.RecipientsChanged()
	n.reviewStanding()
	n.logNews(news)
}

// reviewStanding tells the publisher and the catalog who this node is.
func (n *Node) reviewStanding() {
	self, out := n.team.Self()
	standing := publisher.Standing{Member: self.Name, Withdrawn: n.leaving.Load()}
	if self.Reusable {
		standing.Proof = n.team.Proof()
	}
	n.own.SetStanding(standing)
	var names []string
	if n.isClosedNetwork() && out == nil {
		names = slices.Concat([]string{call.Everyone, n.idText, self.Name}, self.Groups)
	}
	n.writer.queue.Add(func() { n.writer.catalog.SetNames(names) })
}

// isClosedNetwork reports whether the node's peers were all let in: by a network key, or as members of a team.
func (n *Node) isClosedNetwork() bool { return n.cfg.networkKey != nil || n.team.Gated() }

// judgeHead says which member a head is of, and whether the node takes its skills.
func (n *Node) judgeHead(head *tree.Head) (member string, wanted bool) {
	m, err := n.team.Judge(head.Version.Publisher, head.Proof.Key())
	return m.Name, err == nil && n.takesFrom(head.Version.Publisher, m)
}

// judgePeer is judgeHead for a peer that is connected.
func (n *Node) judgePeer(id peer.ID) (member string, wanted bool) {
	m, err := n.network.MemberOf(id)
	return m.Name, err == nil && n.takesFrom(id, m)
}

func (n *Node) takesFrom(id peer.ID, m team.Member) bool {
	return n.team.Out() == nil && !n.cfg.block.has(id, m) && (n.cfg.allow.isEmpty() || n.cfg.allow.has(id, m))
}

// confirmMember says which member a peer is, once the node would know if it had been removed.
func (n *Node) confirmMember(ctx context.Context, id peer.ID) (team.Member, error) {
	member, err := n.network.MemberOf(id)
	if err == nil {
		err = n.network.AwaitNews(ctx, member)
	}
	if err != nil {
		return member, err
	}
	return n.network.MemberOf(id)
}

// confirmShare says why a peer may not have the private skills, and the files of the restricted ones.
func (n *Node) confirmShare(ctx context.Context, id peer.ID) error {
	member, err := n.confirmMember(ctx, id)
	if err == nil && !n.cfg.shareWith.has(id, member) {
		return errors.New("it is not among those that they are shared with")
	}
	return err
}

// recipients returns the hosts of Config.ShareWith, and whether each is connected.
// The holders of a reusable ticket are known only while they are connected, or publish something.
func (n *Node) recipients() map[peer.ID]bool {
	list, hosts := n.cfg.shareWith, map[peer.ID]bool{}
	for _, id := range list.ids {
		hosts[id] = false
	}
	if !list.isEmpty() && n.team.Gated() {
		add := func(id peer.ID, key team.Key, connected bool) {
			if m, err := n.team.Judge(id, key); err == nil && list.has(id, m) {
				hosts[id] = connected
			}
		}
		for _, m := range n.team.Members() {
			if m.Peer != "" {
				add(m.Peer, m.Key, false)
			}
		}
		for _, head := range n.replica.Heads() {
			if !head.Stopped && head.Live(n.cfg.Now()) {
				add(head.Version.Publisher, head.Proof.Key(), false)
			}
		}
		for _, id := range n.network.Connected() {
			if m, err := n.network.MemberOf(id); err == nil && n.network.IsNode(id) {
				add(id, m.Key, true)
			}
		}
	}
	delete(hosts, n.id)
	return hosts
}

// teamProblems says that the node is out of its team, and which names in its lists mean nobody.
func (n *Node) teamProblems() []Problem {
	if err := n.team.Out(); err != nil {
		return []Problem{problem.New(problem.NotMember, "", "this node is out of its team: %v", explainRefusal(err))}
	}
	return n.unknownNames("a list of this node's", slices.Concat(n.cfg.allow.names, n.cfg.block.names, n.cfg.shareWith.names))
}

// offerProblems says which of the names that the node's skills are offered to mean nobody.
func (n *Node) offerProblems() []Problem {
	names := slices.DeleteFunc(n.own.OfferedTo(), func(name string) bool {
		_, err := peer.Decode(name)
		return name == call.Everyone || err == nil
	})
	return n.unknownNames("an offer of calls", names)
}

func (n *Node) unknownNames(holder string, names []string) (problems []Problem) {
	if len(names) == 0 {
		return nil
	}
	members := n.team.Members()
	for _, name := range names {
		if !slices.ContainsFunc(members, func(m team.Member) bool { return m.IsCalled(name) }) {
			problems = append(problems, problem.New(problem.NotMember, name, "%s has this name, but no member or group does", holder))
		}
	}
	return problems
}
