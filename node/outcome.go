package node

import (
	"maps"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/audit"
	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/node/call"
)

// asGiven reads a result as leniently as its server may have written it.
var asGiven = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// An answer is a call's result and what the node reads of it, or its failure.
type answer struct {
	result  []byte
	failure *call.Error
	says    struct {
		IsError      any `json:"isError"`
		ResultType   any `json:"resultType"`
		RequestState any `json:"requestState"`
	}
}

// answerOf passes on only what is one JSON object, since callers put it inside documents of their own.
func answerOf(result []byte) answer {
	a := answer{result: result}
	switch {
	case len(result) > call.MaxResult:
		return answer{failure: call.Fail(call.TooLarge, call.Ran, "the result is past the limit of %d MiB", call.MaxResult>>20)}
	case jsontext.Value(result).Kind() != '{' || json.Unmarshal(result, &a.says, asGiven) != nil:
		return answer{failure: call.Fail(call.ServerError, call.Ran, "the result is not a JSON object")}
	}
	return a
}

// withState rewrites the state of a request for input, if the result has one.
func (a answer) withState(rewrite func(string) string) answer {
	state, has := a.says.RequestState.(string)
	if !has {
		return a
	}
	var members map[string]jsontext.Value
	_ = json.Unmarshal(a.result, &members, asGiven) // it has been read as an object
	members["requestState"], _ = json.Marshal(rewrite(state), asGiven)
	rewritten, _ := json.Marshal(members, asGiven, json.Deterministic(true))
	return answerOf(rewritten)
}

func (a answer) outcome() string {
	switch {
	case a.failure == nil && a.says.ResultType == "input_required":
		return audit.CallNeedsInput
	case a.failure == nil && a.says.IsError == true:
		return audit.CallToolFailed
	case a.failure == nil:
		return audit.CallDone
	case a.failure.Outcome == call.NotRun:
		return audit.CallRefused
	case a.failure.Outcome == call.Ran:
		return audit.CallFailed
	}
	return audit.CallMayHaveRun
}

// recordCall completes a call's event, logs it and counts it.
func (n *Node) recordCall(e audit.Event, private bool, began time.Time, got answer) {
	e.Outcome = got.outcome()
	e.Milliseconds = float64(time.Since(began).Microseconds()+1) / 1000
	if got.failure != nil {
		e.Reason = string(got.failure.Reason)
	}
	n.log.Add(e)
	n.callCounts.add(door.CallKind{Served: e.Event == audit.Served, Outcome: e.Outcome}, private)
}

// callCounts counts calls since the start: all of them, and those that tell of no private skill.
type callCounts struct {
	mu          sync.Mutex
	all, public map[door.CallKind]int
}

func (c *callCounts) add(kind door.CallKind, private bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.all[kind]++
	if !private {
		c.public[kind]++
	}
}

func (in inside) CallCounts(private bool) map[door.CallKind]int {
	c := &in.node.callCounts
	c.mu.Lock()
	defer c.mu.Unlock()
	if private {
		return maps.Clone(c.all)
	}
	return maps.Clone(c.public)
}
