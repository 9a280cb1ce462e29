package mcpserver

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/view"
)

// The codes of JSON-RPC and of MCP.
const (
	codeParse              = -32700
	codeInvalidRequest     = -32600
	codeNoMethod           = -32601
	codeInvalidParams      = -32602
	codeInternal           = -32603
	codeHeaderMismatch     = -32020
	codeLacksCapability    = -32021
	codeUnsupportedVersion = -32022
)

// A message is what a client sends. It has the parameters of every method that is served, so that one pass reads it.
type message struct {
	JSONRPC string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Method  string         `json:"method"`
	Params  struct {
		Meta struct {
			Version       string         `json:"io.modelcontextprotocol/protocolVersion"`
			Capabilities  jsontext.Value `json:"io.modelcontextprotocol/clientCapabilities"`
			ProgressToken jsontext.Value `json:"progressToken"`
		} `json:"_meta"`

		ProtocolVersion string `json:"protocolVersion"` // initialize

		Name           string         `json:"name"` // tools/call
		Arguments      jsontext.Value `json:"arguments"`
		InputResponses jsontext.Value `json:"inputResponses"`
		RequestState   string         `json:"requestState"`

		RequestID jsontext.Value `json:"requestId"` // notifications/cancelled

		Notifications subscriptions `json:"notifications"` // subscriptions/listen
	} `json:"params"`

	fault *rpcError // why it cannot be served, if it cannot
}

type subscriptions struct {
	Tools bool `json:"toolsListChanged,omitzero"`
}

// readMessages returns the one message in text, or those of a batch.
func readMessages(text []byte) (messages []*message, isBatch bool) {
	var batch []jsontext.Value
	if jsontext.Value(text).Kind() != '[' || json.Unmarshal(text, &batch, view.AsGiven) != nil || len(batch) == 0 {
		return []*message{readMessage(text)}, false
	}
	for i, one := range batch {
		m := readMessage(one)
		if i >= maxBatch {
			m.fault = errorf(codeInvalidRequest, "a batch may hold at most %d messages", maxBatch)
		}
		messages = append(messages, m)
	}
	return messages, true
}

func readMessage(text []byte) *message {
	m := new(message)
	if err := json.Unmarshal(text, m, view.AsGiven); err != nil {
		var named struct {
			ID jsontext.Value `json:"id"`
		}
		if json.Unmarshal(text, &named, view.AsGiven) != nil {
			return unreadable(codeParse, "this is no JSON-RPC message: %v", err)
		}
		m.ID = named.ID
		m.fault = errorf(codeInvalidParams, "the request cannot be read: %v", err)
	}
	if m.ID != nil && !isName(m.ID) || m.fault == nil && m.JSONRPC != "2.0" {
		return unreadable(codeInvalidRequest, `a message has "jsonrpc": "2.0", and its id is a string or a number`)
	}
	return m
}

// unreadable stands for a message whose id is not known.
func unreadable(code int, format string, args ...any) *message {
	return &message{ID: jsontext.Value("null"), fault: errorf(code, format, args...)}
}

// isName reports whether a value can be a request's id or a progress token.
func isName(v jsontext.Value) bool { return v.Kind() == '"' || v.Kind() == '0' }

// wantsAnswer is false for a notification, and for a client's own answer.
func (m *message) wantsAnswer() bool { return m.ID != nil && (m.Method != "" || m.fault != nil) }

// isStateless reports whether a request is of the revision of 2026 or later, in which each stands alone.
func (m *message) isStateless() bool { return m.Params.Meta.Version >= statelessVersion }

// orNone takes null for a member that was left out.
func orNone(v jsontext.Value) jsontext.Value {
	if v.Kind() == 'n' {
		return nil
	}
	return v
}

// An rpcError is the answer to a request that has no result.
type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    any    `json:"data,omitzero"`

	given jsontext.Value // if it is another server's, which is then sent as it is
}

func errorf(code int, format string, args ...any) *rpcError {
	return &rpcError{Code: code, Message: excerpt(fmt.Sprintf(format, args...), maxErrorLength)}
}

// status is that of the HTTP answer. Earlier revisions send an error under 200, unless the request itself is malformed.
func (e *rpcError) status(m *message) int {
	switch {
	case e.given == nil && slices.Contains([]int{codeParse, codeInvalidRequest, codeHeaderMismatch, codeUnsupportedVersion}, e.Code):
		return http.StatusBadRequest
	case m.isStateless() && e.Code == codeNoMethod:
		return http.StatusNotFound
	case m.isStateless() && (e.Code == codeInvalidParams || e.Code == codeLacksCapability):
		return http.StatusBadRequest
	}
	return http.StatusOK
}

// Text is JSON on one line. It is in pieces, so that a large result is never copied.
type Text [][]byte

func (m *message) withError(e *rpcError) Text {
	body := e.given
	if body == nil {
		body = encode(e)
	}
	return Text{m.opening(`,"error":`), view.OneLine(body), []byte("}")}
}

// withResult takes a JSON object. The revision of 2026 requires a resultType, which an earlier server does not give.
func (m *message) withResult(result []byte) Text {
	result = view.OneLine(result)
	if !m.isStateless() || view.VerdictOf(result).ResultType != nil {
		return Text{m.opening(`,"result":`), result, []byte("}")}
	}
	_, members, _ := bytes.Cut(result, []byte("{"))
	opening := m.opening(`,"result":{"resultType":"complete"`)
	if jsontext.Value(members).Kind() == '"' {
		opening = append(opening, ',')
	}
	return Text{opening, members, []byte("}")}
}

func (m *message) opening(rest string) []byte {
	return slices.Concat([]byte(`{"jsonrpc":"2.0","id":`), m.ID, []byte(rest))
}

func notification(method string, params any) Text {
	return Text{encode(object{"jsonrpc": "2.0", "method": method, "params": params})}
}

type object = map[string]any

// encode is for values of ours, and for JSON that has been read.
func encode(value any) []byte {
	text, _ := json.Marshal(value, view.AsGiven, json.Deterministic(true), jsontext.PreserveRawStrings(true))
	return text
}
