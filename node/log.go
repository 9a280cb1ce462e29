package node

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/audit"
	"github.com/skillnode/skillnode/internal/publisher"
	"github.com/skillnode/skillnode/internal/team"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/skill"
)

type (
	// LogEntry is one event in the audit log. It holds no secret, but may name private skills.
	LogEntry = audit.Event
	// LogQuery selects events. The zero LogQuery selects all.
	LogQuery = audit.Query
)

// Log yields the audit log, oldest first. A node with no data folder keeps none.
func (n *Node) Log(q LogQuery) iter.Seq[LogEntry] {
	n.logging.wait()
	return n.log.Events(q)
}

func (n *Node) logProblems() []Problem {
	if err := n.log.Failure(); err != nil {
		return []Problem{problem.New(problem.Storage, "", "the audit log has lost events since the node started: %v", err)}
	}
	return nil
}

var eventOfNews = map[team.Kind]audit.Kind{
	team.Invitation: audit.Invited, team.Binding: audit.Joined, team.Grouping: audit.Regrouped, team.Removal: audit.Removed,
}

func (n *Node) logNews(news []team.News) {
	for _, item := range news {
		e := audit.Event{Event: eventOfNews[item.Kind], Member: item.Name, Peer: item.Peer.String(), Groups: item.Groups}
		if e.Event != "" && (!item.Founder || item.Kind != team.Invitation) { // the founder's joining is the founding
			n.log.Add(e)
		}
	}
}

var refusalOutcomes = map[error]string{
	team.ErrRemoved: "removed", team.ErrExpired: "expired", team.ErrUsed: "used", team.ErrUnbound: "founder_unreachable",
	team.ErrNoProof: "no_proof",
}

func (n *Node) logKnock(host peer.ID, as team.Member, refusal error) {
	e := audit.Event{Event: audit.Joined, Member: as.Name, Peer: host.String()}
	if refusal != nil {
		e.Event = audit.Refused
		e.Outcome = "no_member"
	}
	for known, outcome := range refusalOutcomes {
		if errors.Is(refusal, known) {
			e.Outcome = outcome
		}
	}
	n.log.Add(e)
}

func (in inside) NoteRead(s Skill, path, token string) {
	if s.Access != skill.Public {
		in.node.log.Add(audit.Event{Event: audit.Read, ID: s.ID, Access: string(s.Access), Path: path, Token: token})
	}
}

// editLog logs what the node publishes.
type editLog struct {
	log *audit.Log
	// earlier has what the log last said of the skills that this run has yet to list.
	// So it gets what changed while the node was stopped, and no more.
	earlier map[string]audit.Event
}

func (l *editLog) write(edit publisher.Edit) {
	if l.earlier == nil {
		l.earlier = map[string]audit.Event{}
		maps.Copy(l.earlier, l.log.Listed())
	}
	gone := map[string]audit.Event{}
	for _, s := range edit.Removed {
		gone[s.Record.ID] = eventOf(s)
	}
	for _, s := range edit.Added {
		e := eventOf(s)
		was, existed := gone[e.ID]
		if !existed {
			was, existed = l.earlier[e.ID]
		}
		delete(gone, e.ID)
		delete(l.earlier, e.ID)
		if existed {
			e.Event = audit.Changed
		}
		if was.NewDescription != e.NewDescription {
			e.OldDescription = was.NewDescription
		}
		e.Token = edit.By
		if was.Hash != e.Hash {
			l.log.Add(e)
		}
	}
	if edit.Completes {
		maps.Copy(gone, l.earlier)
		clear(l.earlier)
	}
	for _, id := range slices.Sorted(maps.Keys(gone)) {
		l.log.Add(audit.Event{Event: audit.Withdrawn, ID: id, Access: gone[id].Access, Source: gone[id].Source, Token: edit.By})
	}
}

func eventOf(s *publisher.Skill) audit.Event {
	supplied, from := s.Supplied()
	hash := tree.Sum(fmt.Appendf(slices.Concat(supplied.Descriptor, supplied.Native), "%q %q", supplied.Entry, supplied.OfferedTo))
	return audit.Event{
		Event: audit.Published, ID: supplied.ID, Access: string(supplied.Access),
		Source: cmp.Or(supplied.Part, from.Name()), Path: supplied.Path,
		NewDescription: supplied.Description, Hash: fmt.Sprintf("%.8x", hash),
	}
}
