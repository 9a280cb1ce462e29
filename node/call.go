package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/audit"
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/choice"
	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/skill"
)

const (
	// maxRoutes are remembered, so that a run of calls looks each skill up once, and on a light node once a second.
	maxRoutes        = 256
	maxReplicasTried = 4
	// repeatPause lets a broken connection close. Its streams end first, and a repeat would take it again.
	repeatPause = 50 * time.Millisecond
	// maxTerms bounds what goes with a call besides its arguments, and so takes none of their room.
	maxTerms = 16 << 10
)

// Call runs a skill on the host that offers it, this one included, and returns the JSON of an MCP tool result.
// Its error is a *call.Error, which says whether the call ran. One that may have run is repeated only if it is read-only.
// Where several hosts offer the id, ref must name one, unless they hold one reusable ticket; Ref.Any is ignored.
func (n *Node) Call(ctx context.Context, ref Ref, req call.Request) ([]byte, error) {
	return inside{n}.Call(ctx, ref, req, "")
}

func (in inside) Call(ctx context.Context, ref Ref, req call.Request, token string) ([]byte, error) {
	n, began := in.node, time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, call.MaxTime, errTookTooLong)
	defer cancel()
	by := caller{token: n.tokens.idOf(token), seesPrivate: ref.Private}
	checkToken := func() error { return n.tokens.check(by.token) }
	ctx, end := n.running.add(ctx, checkToken) // first, so that no revocation falls between the check and the watch
	defer end()

	var target Skill
	var got answer
	if err := checkToken(); err != nil {
		got.failure = call.Refuse(call.Cancelled, "it was given up: %v", err)
	} else {
		target, got = n.callAny(ctx, ref, req, by)
	}
	e := audit.Event{Event: audit.Called, ID: ref.ID, Token: token, Member: target.Publisher.Member, Peer: target.Publisher.PeerID}
	n.recordCall(e, target.Access == skill.Private, began, got)
	if got.failure != nil {
		return nil, got.failure
	}
	return got.result, nil
}

// callAny returns the last replica that it tried, and how that went.
func (n *Node) callAny(ctx context.Context, ref Ref, req call.Request, by caller) (target Skill, got answer) {
	if failure := checkRequest(req); failure != nil {
		return target, answer{failure: failure}
	}
	replicas, failure := n.route(ctx, ref)
	if failure != nil {
		return target, answer{failure: failure}
	}
	mayHaveRun := false
	for i := 0; i < len(replicas); i++ {
		target = replicas[i]
		got = n.callOne(ctx, target, req, by)
		if got.failure == nil || got.failure.Reason != call.Unavailable || ctx.Err() != nil {
			break
		}
		if got.failure.Outcome == call.NotRun || mayHaveRun {
			continue
		}
		if !target.ReadOnly {
			break
		}
		mayHaveRun = true
		req.ReadOnly = true                              // so that the publisher enforces what makes it safe to repeat
		replicas = append(slices.Clip(replicas), target) // it may be back, over a new connection
		loop.Sleep(ctx, repeatPause)
	}
	if mayHaveRun && got.failure != nil && got.failure.Outcome == call.NotRun {
		got.failure.Outcome = call.MayHaveRun
	}
	return target, got
}

func (n *Node) callOne(ctx context.Context, target Skill, req call.Request, by caller) answer {
	if req.Pin == "" {
		req.Pin = target.Pin
	}
	if target.Publisher.PeerID == n.idText {
		got, _ := n.run(ctx, by, target.ID, req)
		return got
	}
	result, failure := n.network.Call(ctx, idOf(target.Publisher.PeerID), target.ID, req)
	if failure != nil {
		return answer{failure: failure}
	}
	return answerOf(result)
}

// checkRequest refuses what no publisher would take.
func checkRequest(req call.Request) *call.Error {
	if len(req.Arguments)+len(req.InputResponses)+len(req.RequestState) > call.MaxArguments {
		return call.Refuse(call.TooLarge, "the arguments are past the limit of %d MiB", call.MaxArguments>>20)
	}
	if len(req.Capabilities)+len(req.Pin) > maxTerms {
		return call.Refuse(call.TooLarge, "the client's capabilities and the pin are past the limit of %d KiB", maxTerms>>10)
	}
	for _, text := range []jsontext.Value{req.Arguments, req.Capabilities, req.InputResponses} {
		if text.Kind() == '"' { // as models sometimes send them
			return call.Refuse(call.BadRequest, "the arguments must be a JSON object, and not a string that holds one")
		}
		if len(text) > 0 && (text.Kind() != '{' || !text.IsValid()) {
			return call.Refuse(call.BadRequest, "the arguments must be one JSON object, with whole characters and no name twice")
		}
	}
	return nil
}

type routeKey struct {
	Ref
	revision uint64
}

// route returns the replicas that a call may go to, in order. They are shared.
func (n *Node) route(ctx context.Context, ref Ref) ([]Skill, *call.Error) {
	key := routeKey{Ref: ref, revision: inside{n}.Revision(listing.Ranking, ref.Private)}
	if replicas, known := n.routes.Get(key); known {
		return replicas, nil
	}
	if skill.ValidateID(ref.ID) != nil {
		return nil, noSuchSkill(ref.ID)
	}
	found, err := n.finder.list(ctx, Query{ID: ref.ID, Publisher: ref.Publisher, Private: ref.Private})
	switch out := n.team.Out(); {
	case errors.Is(err, ErrBadQuery):
		return nil, call.Refuse(call.BadRequest, "%v", err)
	case out != nil && found.Len() == 0:
		return nil, call.Refuse(call.Unavailable, "this node is out of its team: %v", explainRefusal(out))
	case err != nil:
		return nil, call.Refuse(call.Unavailable, "%v", err)
	case found.Len() == 0:
		return nil, notListed(ref, found.Complete)
	}
	offered := slices.DeleteFunc(slices.Collect(found.All()), func(s Skill) bool { return !s.Callable })
	switch {
	case len(offered) == 0 && !n.isClosedNetwork() && found.At(0).Publisher.PeerID != n.idText:
		return nil, call.Refuse(call.NotOffered, "%q is another node's, and nodes call each other only in a team or a keyed network", ref.ID)
	case len(offered) == 0:
		return nil, notOffered(ref.ID)
	case !choice.AreOfOne(offered):
		return nil, ambiguousCall(ref.ID, offered)
	}
	replicas := choice.Steady(offered, n.idText)
	replicas = replicas[:min(len(replicas), maxReplicasTried)]
	n.routes.Add(key, replicas)
	return replicas, nil
}

func noSuchSkill(id string) *call.Error {
	return call.Refuse(call.NotFound, "no skill has the id %.300q", id)
}

// notListed is noSuchSkill, with the other reasons why the node may not list one.
func notListed(ref Ref, complete bool) *call.Error {
	failure := noSuchSkill(ref.ID)
	if ref.Publisher != "" {
		failure.Message += fmt.Sprintf(" and the publisher %.80q", ref.Publisher)
	}
	if !complete {
		failure.Message += ", but this node may be missing some, and `skillnode status` says why"
	}
	return failure
}

func notOffered(id string) *call.Error {
	return call.Refuse(call.NotOffered,
		"%q is not offered to this caller; its owner offers it with serve --allow-calls, or in a sources file", id)
}

func ambiguousCall(id string, offered []Skill) *call.Error {
	const maxNamed = 20
	var hosts []string
	for _, s := range offered {
		hosts = append(hosts, cmp.Or(s.Publisher.Member, problem.Who(s.Publisher.PeerID, s.Publisher.Name)))
	}
	hosts = slices.Compact(slices.Sorted(slices.Values(hosts)))
	return call.Refuse(call.Ambiguous, "%s, each with its own state; give one as the publisher: %s",
		choice.Dispute(id, len(hosts)), strings.Join(hosts[:min(len(hosts), maxNamed)], ", "))
}
