package node

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/audit"
	"github.com/skillnode/skillnode/internal/publisher"
	"github.com/skillnode/skillnode/internal/team"
	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

var errTookTooLong = fmt.Errorf("a call may take at most %v", call.MaxTime)

// A caller is a peer, or else one of the node's own.
type caller struct {
	peer        peer.ID
	member      team.Member // the peer's, when the call came
	token       tokenID
	seesPrivate bool // for one of the node's own
}

// identity is the same for all calls of one member or token, and for no others.
func (c caller) identity() string {
	switch {
	case c.peer == "":
		return fmt.Sprintf("token %s %x", c.token.name, c.token.hash[:8])
	case c.member.Name == "":
		return "peer " + c.peer.String()
	}
	return fmt.Sprintf("member %x", c.member.Key)
}

// serveCall runs a peer's call.
func (n *Node) serveCall(ctx context.Context, from peer.ID, id string, req call.Request) ([]byte, *call.Error) {
	began := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, call.MaxTime, errTookTooLong)
	defer cancel()
	member, err := n.confirmMember(ctx, from)
	got, private := answer{failure: checkRequest(req)}, false
	if err != nil {
		got.failure = noSuchSkill(id)
	}
	if got.failure == nil {
		got, private = n.run(ctx, caller{peer: from, member: member}, id, req)
	}
	n.recordCall(audit.Event{Event: audit.Served, ID: id, Member: member.Name, Peer: from.String()}, private, began, got)
	return got.result, got.failure
}

// grant is the one place that decides whether a call may run. It returns the skill if the caller may see it, even with a refusal.
func (n *Node) grant(by caller, id string) (*publisher.Skill, *call.Error) {
	s, isOwn := n.own.Get(id), by.peer == ""
	member, sees := team.Member{}, by.seesPrivate
	if !isOwn {
		var err error
		if member, err = n.network.MemberOf(by.peer); err != nil || n.team.Out() != nil || !n.isClosedNetwork() {
			return nil, noSuchSkill(id)
		}
		sees = n.cfg.shareWith.has(by.peer, member)
	}
	switch {
	case s == nil, s.Record.Access == skill.Private && !sees:
		return nil, noSuchSkill(id)
	case s.Record.Offer == nil:
		return s, notOffered(id)
	case isOwn, slices.Contains(s.Record.Offer.To, call.Everyone), member.IsAmong(by.peer, s.Record.Offer.To):
		return s, nil
	}
	return s, notOffered(id)
}

// run has a source run one of the node's skills, for as long as the caller has the grant.
// It also reports whether the answer tells of a private skill.
func (n *Node) run(ctx context.Context, by caller, id string, req call.Request) (got answer, private bool) {
	ctx, end := n.running.add(ctx, func() error { // first, so that no change falls between the check and the watch
		if _, refusal := n.grant(by, id); refusal != nil {
			return errWithdrawn
		}
		return nil
	})
	defer end()
	s, refusal := n.grant(by, id)
	private = s != nil && s.Record.Access == skill.Private
	if refusal == nil {
		refusal = checkTerms(s, req)
	}
	tag := stateTag{key: n.stateKey, caller: by, id: id}
	if refusal == nil {
		req.RequestState, refusal = tag.remove(req.RequestState)
	}
	if refusal != nil {
		return answer{failure: refusal}, private
	}
	supplied, from := s.Supplied()
	result, err := from.(source.Caller).Call(ctx, supplied, by.identity(), req)
	if err != nil {
		return answer{failure: n.explainFailure(ctx, id, err)}, private
	}
	return answerOf(result).withState(tag.add), private
}

// checkTerms holds a skill to what the caller asked of it.
func checkTerms(s *publisher.Skill, req call.Request) *call.Error {
	switch r := s.Record; {
	case req.ReadOnly && !r.ReadOnly:
		return call.Refuse(call.NotReadOnly, "%q does not say that it is read-only", r.ID)
	case req.Pin != r.Offer.Pin.String():
		return call.Refuse(call.Changed, "the definition of %q is not the one that was pinned; read it again", r.ID)
	}
	return nil
}

// explainFailure keeps on this host the text of an error that was not written for a caller.
func (n *Node) explainFailure(ctx context.Context, id string, err error) *call.Error {
	failure := call.Fail(call.ServerError, call.MayHaveRun, "it failed; the log of its publisher says why")
	if known, ok := errors.AsType[*call.Error](err); ok {
		*failure = *known
	} else if ctx.Err() == nil {
		n.cfg.Logger.Warn("a call failed", "id", id, "error", err)
	}
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errWithdrawn):
		return call.Fail(call.NotOffered, failure.Outcome, "%v", cause)
	case errors.Is(cause, ErrClosed):
		return call.Fail(call.Unavailable, failure.Outcome, "its publisher is stopping")
	case cause != nil:
		return call.Fail(call.Cancelled, failure.Outcome, "it was given up: %v", cause)
	}
	return failure
}

// A stateTag binds the state of a request for input to its caller. The server binds it only to this node.
type stateTag struct {
	key    string
	caller caller
	id     string
}

func (t stateTag) add(state string) string {
	mac := hmac.New(sha256.New, []byte(t.key))
	fmt.Fprintf(mac, "%q %q %q", t.caller.identity(), t.id, state)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:16]) + "." + state
}

func (t stateTag) remove(tagged string) (string, *call.Error) {
	_, state, _ := strings.Cut(tagged, ".")
	if tagged != "" && !hmac.Equal([]byte(tagged), []byte(t.add(state))) {
		return "", call.Refuse(call.BadRequest, "the request state is not one that this caller got from this skill; begin the call again")
	}
	return state, nil
}
