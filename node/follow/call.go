package follow

import (
	"bytes"
	"context"
	"errors"

	"github.com/skillnode/skillnode/internal/upstream/mcpclient"
	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/source"
)

// Call implements source.Caller.
func (s *Source) Call(ctx context.Context, listed *source.Skill, from string, req call.Request) ([]byte, error) {
	r, isPublished := (*s.routes.Load())[listed.ID]
	switch {
	case len(listed.OfferedTo) == 0 || isPublished && r.line == nil:
		return nil, call.Refuse(call.NotOffered, "the skill is not offered")
	case !isPublished:
		return nil, call.Refuse(call.Changed, "the server no longer lists the skill")
	case len(req.Arguments)+len(req.InputResponses)+len(req.RequestState) > call.MaxArguments:
		return nil, call.Refuse(call.TooLarge, "the arguments are over the limit of %d MiB", call.MaxArguments>>20)
	}
	want := r.definition
	if !bytes.Equal(listed.Native, r.native) {
		want = definitionOf(listed.Native)
	}
	return r.line.call(ctx, want, from, req)
}

// call tries once more after a lost connection, if the call cannot have run or only reads.
func (l *line) call(ctx context.Context, want definition, from string, req call.Request) ([]byte, error) {
	first, refusal := l.await(ctx)
	if refusal != nil {
		return nil, refusal
	}
	result, err := l.send(ctx, first, want, from, req)
	lost, isLost := errors.AsType[mcpclient.Lost](err)
	if !isLost {
		return result, err
	}
	l.doubt()
	failure := lost.Failure
	if failure.Outcome != call.NotRun && !want.readOnly {
		return nil, failure
	}

	second, refusal := l.await(ctx)
	if refusal != nil {
		refusal.Outcome = failure.Outcome
		return nil, refusal
	}
	if lost.Refused && second.session == first.session {
		return nil, failure
	}
	result, err = l.send(ctx, second, want, from, req)
	again, failed := errors.AsType[*call.Error](err)
	if !failed {
		return result, err
	}
	if again.Outcome == call.NotRun {
		again.Outcome = failure.Outcome
	}
	return nil, again
}

func (l *line) send(ctx context.Context, c *connection, want definition, from string, req call.Request) ([]byte, error) {
	tool, isListed := c.tools[want.name]
	switch {
	case !isListed || !bytes.Equal(tool.text, want.text):
		return nil, call.Refuse(call.Changed, "the server's definition of the skill is no longer the one that was listed; read it again")
	case c.agent == nil:
		return c.session.CallTool(ctx, tool.mcp, req)
	}
	result, err := c.agent.Call(ctx, l.tasks, l.owners.Of(from), req)
	if failure, ok := errors.AsType[*call.Error](err); ok && failure.Reason == call.Unavailable && failure.Outcome == call.NotRun {
		return nil, mcpclient.Lost{Failure: failure}
	}
	return result, err
}
