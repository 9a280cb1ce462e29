package view

import (
	"bytes"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/node/call"
)

// ErrNeedsInput takes the place of a result that asks for input, for a caller that cannot give any.
var ErrNeedsInput = call.Fail(call.ServerError, call.MayHaveRun,
	"the tool stopped to ask for input, which only a client of MCP 2026-07-28 or later can give")

// A Verdict is what a tool's result says of how the call went. Its members have whatever type the server gave them.
type Verdict struct {
	IsError    any `json:"isError"`
	ResultType any `json:"resultType"`
}

// VerdictOf reads the result of Caller.Call.
func VerdictOf(result []byte) (v Verdict) {
	_ = json.Unmarshal(result, &v, AsGiven) // the node passes on only a JSON object
	return v
}

// Failed reports whether the tool ran and says that it failed.
func (v Verdict) Failed() bool { return v.IsError == true }

// NeedsInput reports whether the tool asks for input, with which the call is to be repeated.
func (v Verdict) NeedsInput() bool { return v.ResultType == "input_required" }

// OneLine returns JSON without line breaks, which can stand only between its tokens. It copies only JSON that has some.
func OneLine(text []byte) []byte {
	for _, lineBreak := range [][]byte{{'\n'}, {'\r'}} {
		if bytes.Contains(text, lineBreak) {
			text = bytes.ReplaceAll(text, lineBreak, []byte{' '})
		}
	}
	return text
}
