package funcs_test

import (
	"context"
	"errors"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/funcs"
	"github.com/skillnode/skillnode/skill"
)

func shouting(t *testing.T) funcs.Func {
	descriptor, err := skill.ParseDescriptor([]byte(shoutDescriptor))
	testkit.Must(t, err)
	return funcs.Func{Descriptor: descriptor, OfferedTo: []string{"ops"}, Run: shout}
}

func TestAFaultFailsOneCall(t *testing.T) {
	f := shouting(t)
	f.Run = func(_ context.Context, from string, _ call.Request) ([]byte, error) {
		switch from {
		case "panic":
			panic("at the quay")
		case "prose":
			return []byte("no JSON"), nil
		}
		return funcs.Structured(map[string]int64{"n": 1<<53 + 1})
	}
	s, err := funcs.New(f)
	testkit.Must(t, err)
	snapshot, err := s.Load()
	testkit.Must(t, err)
	listed := snapshot.Skills[0]
	testkit.WantEqual(t, "offered to", listed.OfferedTo, []string{"ops"})

	_, err = s.Call(t.Context(), listed, "panic", call.Request{})
	testkit.WantMention(t, err, "at the quay")
	if _, travels := errors.AsType[*call.Error](err); travels {
		t.Error("the panic's text would go to the caller")
	}
	_, err = s.Call(t.Context(), listed, "prose", call.Request{})
	testkit.WantMention(t, err, "not a JSON object", "the call ran")
	_, err = s.Call(t.Context(), listed, "ann", call.Request{Arguments: []byte("[]")})
	testkit.WantMention(t, err, "did not run")
	result, err := s.Call(t.Context(), listed, "ann", call.Request{})
	testkit.Must(t, err)
	testkit.WantMention(t, string(result), `"structuredContent":{"n":9007199254740993}`)
}

func TestNewRefusesWhatCannotBePublished(t *testing.T) {
	_, err := funcs.New(shouting(t), shouting(t))
	testkit.WantMention(t, err, "function 2", "com.example.shout-v1")
	_, err = funcs.New(funcs.Func{Run: shout})
	testkit.WantMention(t, err, "needs a Descriptor")
	_, err = funcs.New(funcs.Func{Descriptor: &skill.Descriptor{}, Run: shout})
	testkit.WantMention(t, err, "function 1")
}
