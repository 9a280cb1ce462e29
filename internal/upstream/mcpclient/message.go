package mcpclient

import (
	"errors"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/upstream/remote"
)

var errMalformed = errors.New("the server's answer is not valid JSON")

// A message is one from a server. Its members are parts of the text that was read, and not copies.
type message struct {
	method                    string
	id, params, result, fault jsontext.Value
	tooLarge, malformed       bool // an answer of which only the id was kept
}

// A span is where a value is in the text that is being decoded.
type span struct{ start, end int }

func (s *span) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	value, err := dec.ReadValue()
	if err == nil && value.Kind() != 'n' {
		s.end = int(dec.InputOffset())
		s.start = s.end - len(value)
	}
	return err
}

func (s span) of(text []byte) jsontext.Value {
	if s.end == 0 {
		return nil
	}
	return text[s.start:s.end:s.end]
}

// decode returns the zero message for what is none, such as the banners that many servers print.
func decode(text []byte) message {
	var m struct {
		Version string `json:"jsonrpc"`
		Method  string `json:"method"`
		ID      span   `json:"id"`
		Params  span   `json:"params"`
		Result  span   `json:"result"`
		Error   span   `json:"error"`
	}
	err := json.Unmarshal(text, &m, Lenient)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && strings.Count(string(syntax.JSONPointer), "/") >= remote.MaxDepth-1 {
		return oversized(text[:endSize], text[len(text)-endSize:])
	}
	if errors.Is(err, io.ErrUnexpectedEOF) { // it was cut off, and what cut it deals with its call
		return message{}
	}
	if err != nil { // as with the NaN that Python writes. Its caller would wait for ever
		size := min(len(text), endSize)
		id := answeredID(text[:size], text[len(text)-size:])
		return message{id: id, malformed: id != nil}
	}
	if m.Version != "2.0" {
		return message{}
	}
	return message{method: m.Method, id: m.ID.of(text), params: m.Params.of(text), result: m.Result.of(text), fault: m.Error.of(text)}
}

// An answer has only three members, so its id is before the large one or after it.
const versionMember = `\s*"jsonrpc"\s*:\s*"2\.0"\s*`

var (
	answerStart = regexp.MustCompile(`^\s*\{(?:` + versionMember + `,|\s*"id"\s*:\s*(\d+)\s*,)*\s*"(?:result|error)"`)
	answerEnd   = regexp.MustCompile(`,\s*"id"\s*:\s*(\d+)\s*(?:,` + versionMember + `)?\}\s*$`)
)

func oversized(start, end []byte) message {
	id := answeredID(start, end)
	return message{id: id, tooLarge: id != nil}
}

// answeredID finds out from the ends of a message which request it answers, if any.
func answeredID(start, end []byte) jsontext.Value {
	found := answerStart.FindSubmatch(start)
	if found != nil && found[1] == nil {
		found = answerEnd.FindSubmatch(end)
	}
	if found == nil {
		return nil
	}
	return found[1]
}

// numberOf reads one of our ids or progress tokens. It is zero for anything else.
func numberOf(id jsontext.Value) int64 {
	n, _ := strconv.ParseFloat(string(id), 64)
	return int64(n)
}

// An outgoing is a message to a server.
type outgoing struct {
	id     int64       // zero unless it is a request
	method string      // empty for an answer
	header http.Header // repeats parts of it, for a server with no sessions
	line   []byte      // its JSON, and a line end
}

// body returns its JSON alone.
func (m *outgoing) body() []byte { return m.line[:len(m.line)-1] }

// newOutgoing takes the JSON of an object, in parts and with no line end.
func newOutgoing(id int64, method string, params ...[]byte) *outgoing {
	size := 64 + len(method)
	for _, part := range params {
		size += len(part)
	}
	line := append(make([]byte, 0, size), `{"jsonrpc":"2.0",`...)
	if id != 0 {
		line = append(line, `"id":`...)
		line = strconv.AppendInt(line, id, 10)
		line = append(line, ',')
	}
	line = append(line, `"method":`...)
	line = strconv.AppendQuote(line, method)
	if params != nil {
		line = append(line, `,"params":`...)
	}
	for _, part := range params {
		line = append(line, part...)
	}
	return &outgoing{id: id, method: method, line: append(line, "}\n"...)}
}

// answerTo answers a ping, and refuses any other request: nothing in it says which caller it is for.
func answerTo(request message) *outgoing {
	answer := `"error":{"code":-32601,"message":"this client takes no requests"}`
	if request.method == "ping" {
		answer = `"result":{}`
	}
	return &outgoing{line: []byte(`{"jsonrpc":"2.0","id":` + string(request.id) + "," + answer + "}\n")}
}
