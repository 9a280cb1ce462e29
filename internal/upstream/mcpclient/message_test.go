package mcpclient

import (
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

func TestAnOversizedAnswerIsKnownByItsEnds(t *testing.T) {
	for ends, want := range map[[2]string]int64{
		{`{"jsonrpc":"2.0","id":7,"result":{"a":"`, `","id":9}}`}:           7,
		{` {"id": 7, "error": {"data":"`, `"}, "jsonrpc": "2.0"}`}:          7,
		{`{"result":{"id":9,"a":"`, `"},"id":7,"jsonrpc":"2.0"}` + "\r\n"}:  7,
		{`{"result":{"a":"`, `","id":9}}`}:                                  0,
		{`{"jsonrpc":"2.0","id":7,"method":"ping","params":{"a":"`, `"}}`}:  0,
		{`{"method":"notifications/message","params":{"a":"`, `"},"id":7}`}: 0,
	} {
		testkit.WantEqual(t, ends[0], numberOf(oversized([]byte(ends[0]), []byte(ends[1])).id), want)
	}
}

func TestAnAnswerThatIsNoJSONEndsItsCall(t *testing.T) {
	for line, want := range map[string]int64{
		`{"jsonrpc": "2.0", "id": 7, "result": {"v": NaN}}`:  7,
		`{"result": {"v": NaN}, "jsonrpc": "2.0", "id": 7}`:  7,
		`sent {"jsonrpc": "2.0", "id": 7, "result": {"v": 1`: 0,
		`{"jsonrpc": "2.0", "id": 7, "method": NaN}`:         0,
		`{"jsonrpc": "2.0", "id": 7, "result": {"v": "cut`:   0,
		`Listening…`: 0,
	} {
		m := decode([]byte(line))
		testkit.WantEqual(t, line, []any{numberOf(m.id), m.malformed}, []any{want, want != 0})
	}
}
