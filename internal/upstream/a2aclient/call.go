package a2aclient

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/upstream/remote"
	"github.com/skillnode/skillnode/node/call"
)

const (
	// A running task is asked for after pauses that double from firstPoll to slowestPoll.
	firstPoll   = 10 * time.Millisecond
	slowestPoll = time.Second
	// maxFailedPolls in a row end a call.
	maxFailedPolls = 10
	// cancelTime is how long a call that was given up has to learn its task's id, and then to cancel it.
	cancelTime = 2 * time.Second
)

// Call sends a message, waits for the answer or for a question back, and returns that as an MCP tool result. Its error is a *call.Error.
// The work is one of tasks, since it cancels the agent's task after a caller who gives up has gone.
func (a *Agent) Call(ctx context.Context, tasks *loop.Group, owned Owned, req call.Request) ([]byte, error) {
	in, err := parseInput(req.Arguments)
	switch {
	case err != nil:
		return nil, call.Refuse(call.BadRequest, "%v", err)
	case len(req.InputResponses) > 0 || req.RequestState != "":
		return nil, call.Refuse(call.BadRequest, `an agent's question is answered with "message" and "task_id"`)
	case !owned.covers(in):
		return nil, call.Refuse(call.BadRequest, "the task or context is not one of this caller's, or is forgotten; start anew without it")
	case ctx.Err() != nil:
		return nil, call.Refuse(call.Cancelled, "the call was given up")
	}
	var got answer
	failed := make(chan *call.Error, 1)
	work := func(running context.Context) {
		ctx, cancel := loop.Either(ctx, running)
		defer cancel()
		var failure *call.Error
		got, failure = a.converse(ctx, in)
		if running.Err() != nil {
			a.Close()
		}
		failed <- failure
	}
	if !tasks.Go(work) {
		return nil, call.Refuse(call.Unavailable, "the agent is no longer followed")
	}
	select {
	case <-ctx.Done():
		return nil, call.Fail(call.Cancelled, call.MayHaveRun, "the call was given up")
	case failure := <-failed:
		if failure != nil {
			return nil, failure
		}
	}
	owned.add(got)
	result, err := got.toolResult()
	if err != nil || len(result) > call.MaxResult { // its parts were valid JSON
		return nil, remote.ResultTooLarge()
	}
	return result, nil
}

// converse sends the message once, and cancels a task that it cannot see to the end.
func (a *Agent) converse(ctx context.Context, in input) (answer, *call.Error) {
	sending, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	grace := cancelTime
	if in.taskID != "" {
		grace = 0
	}
	detach := context.AfterFunc(ctx, func() { time.AfterFunc(grace, abort) })
	defer detach()

	got, failure := a.ask(sending, a.dialect.send, a.dialect.sendParams(in))
	if failure != nil {
		if ctx.Err() != nil && in.taskID != "" {
			a.cancel(ctx, in.taskID)
		}
		return answer{}, failure
	}
	last, failure := a.await(ctx, got)
	if failure != nil {
		a.cancel(ctx, got.taskID)
	}
	return last, failure
}

// await asks for a task until it no longer runs. Asking changes nothing, so it is repeated after a failure.
func (a *Agent) await(ctx context.Context, got answer) (answer, *call.Error) {
	backoff := loop.Backoff{First: firstPoll, Max: slowestPoll}
	for failures := 0; got.isRunning(); {
		if !backoff.Sleep(ctx) {
			return answer{}, call.Fail(call.Cancelled, call.MayHaveRun, "the call was given up")
		}
		next, failure := a.ask(ctx, a.dialect.get, object{"id": got.taskID})
		if failure == nil {
			got = next
			failures = 0
			continue
		}
		failures++
		if failure.Reason != call.Unavailable || failures == maxFailedPolls {
			failure.Outcome = call.MayHaveRun // whatever became of this request, the message has arrived
			return answer{}, failure
		}
	}
	return got, nil
}

func (a *Agent) cancel(ctx context.Context, taskID string) {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelTime)
	defer stop()
	_, _ = a.ask(ctx, a.dialect.cancel, object{"id": taskID}) // an agent need not be able to
}

// ask makes one request.
func (a *Agent) ask(ctx context.Context, method string, params object) (answer, *call.Error) {
	if a.tenant != "" {
		params["tenant"] = a.tenant
	}
	body, err := json.Marshal(object{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
	if err != nil {
		return answer{}, call.Refuse(call.BadRequest, "the message is not valid JSON")
	}
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}}
	header.Set("A2A-Version", a.dialect.version)
	resp, err := a.client.Send(ctx, http.MethodPost, a.url, header, body)
	if err != nil {
		return answer{}, remote.CallFailure(ctx, err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(io.LimitReader(resp.Body, call.MaxResult+1)) // the client does not bound what says it is an event stream
	if err != nil {
		return answer{}, remote.CallFailure(ctx, err)
	}
	if len(text) > call.MaxResult {
		return answer{}, remote.ResultTooLarge()
	}
	var reply struct {
		Result jsontext.Value `json:"result"`
		Error  jsontext.Value `json:"error"`
	}
	_ = json.Unmarshal(text, &reply) // what is no answer has neither
	if reply.Error.Kind() == '{' {
		return answer{}, remote.RPCFailure(reply.Error)
	}
	got, ok := parseAnswer(reply.Result)
	if !ok {
		return answer{}, call.Fail(call.ServerError, call.MayHaveRun, "the agent answered with neither a task nor a message")
	}
	return got, nil
}
