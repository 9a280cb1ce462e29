package wire

import (
	"context"
	"testing"
)

func TestTurnsBoundEachPeerAndForgetTheIdle(t *testing.T) {
	turns := NewTurns[string](1)
	release, err := turns.Take(t.Context(), "a")
	if err != nil {
		t.Fatal(err)
	}
	if _, ok := turns.TryTake("a"); ok {
		t.Error("a peer got a second turn")
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := turns.Take(ended, "a"); err == nil {
		t.Error("a wait outlasted its context")
	}
	releaseOther, ok := turns.TryTake("b")
	if !ok {
		t.Fatal("one peer's turn held up another")
	}
	release()
	releaseOther()
	if len(turns.queues) > 0 {
		t.Errorf("%d idle peers are remembered", len(turns.queues))
	}
}
