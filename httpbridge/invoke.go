package httpbridge

import (
	"context"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/internal/view/ssp"
	skillcall "github.com/skillnode/skillnode/node/call"
)

// withCallBody reads the body of a request that may hold a call, and then lets use take as long as it likes.
// A large body counts until use returns. A small one needs no room, so slow calls keep no others out.
func withCallBody(c *call, use func([]byte) error) error {
	size, sizeText := int64(view.MaxCallRequest), "4 MiB of arguments; the call did not run"
	if !c.mayCall {
		size, sizeText = smallSize, "64 KiB"
	}
	return withLimitedBody(c, size, sizeText, c.limits.largeCalls, func(body []byte) error {
		c.allowWaiting()
		return use(body)
	})
}

// serveInvocation answers the protocol's invocation request.
func serveInvocation(stopping *shutdowns) handler {
	return func(c *call) error {
		return withCallBody(c, func(body []byte) error {
			ctx, _, stop := stopping.watch(c)
			defer stop()
			answer, err := ssp.Invoke(ctx, c.reader(), c.Vars["peer"], c.Vars["id"], body)
			if err != nil {
				return err
			}
			c.setHeaders()
			c.sendWhole(http.StatusOK, answer...)
			return nil
		})
	}
}

// serveCall answers a view.CallRequest with lines of view.CallEvent.
func serveCall(stopping *shutdowns) handler {
	return func(c *call) error {
		return withCallBody(c, func(body []byte) error {
			var request view.CallRequest
			if err := json.Unmarshal(body, &request, view.AsGiven, json.RejectUnknownMembers(true)); err != nil {
				const shape = `{"id": ID, "arguments": {...}}`
				return view.Invalid("", shape, string(body), "the body must be like %s: %v; the call did not run", shape, err)
			}
			ctx, _, stop := stopping.watch(c)
			defer stop()
			stream := newSlowAnswer(c, lineFraming, nil)
			defer stream.stop()
			last := runCall(ctx, c.reader(), request, stream)
			if stream.stop() {
				stream.send(last...)
				return nil
			}
			c.setHeaders().Set("Content-Type", lineFraming.contentType)
			c.sendWhole(http.StatusOK, append(last, []byte(lineFraming.after))...)
			return nil
		})
	}
}

// runCall sends progress to the stream, and returns the last event in pieces.
func runCall(ctx context.Context, caller view.Caller, r view.CallRequest, stream *slowAnswer) [][]byte {
	req := skillcall.Request{
		Arguments: r.Arguments, ReadOnly: r.ReadOnly, Pin: r.Pin,
		Capabilities: r.Capabilities, InputResponses: r.InputResponses, RequestState: r.RequestState,
	}
	if r.Progress {
		req.OnProgress = func(p skillcall.Progress) {
			if line, err := json.Marshal(view.CallEvent{Progress: (*view.Progress)(&p)}, view.AsGiven); err == nil { // JSON has no NaN
				stream.send(line)
			}
		}
	}
	result, err := caller.Call(ctx, r.Publisher, r.ID, req)
	if err != nil {
		line, _ := json.Marshal(view.CallEvent{Failure: view.FailureOf(err)}, view.AsGiven) // strings, and JSON that has been read
		return [][]byte{line}
	}
	return [][]byte{[]byte(`{"result":`), view.OneLine(result), []byte("}")}
}
