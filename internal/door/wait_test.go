package door_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/skillnode/skillnode/internal/door"
)

func TestNestedLimitsAreTakenOnceAndOnlyForAWait(t *testing.T) {
	var events []string
	limit := func(ctx context.Context, name string) (context.Context, func()) {
		return door.OnWait(ctx, func() (func(), error) {
			events = append(events, "take "+name)
			return func() { events = append(events, "release "+name) }, nil
		})
	}
	outer, outerDone := limit(t.Context(), "outer")
	inner, innerDone := limit(outer, "inner")
	ended, endedDone := limit(outer, "ended")
	endedDone()
	for _, ctx := range []context.Context{t.Context(), ended, inner, inner, outer} {
		if err := door.BeforeWait(ctx); err != nil {
			t.Fatal(err)
		}
	}
	innerDone()
	outerDone()
	if want := []string{"take outer", "take inner", "release inner", "release outer"}; !slices.Equal(events, want) {
		t.Errorf("the events are %q, want %q", events, want)
	}
}

func TestARefusalEndsTheWait(t *testing.T) {
	full := errors.New("full")
	ctx, done := door.OnWait(t.Context(), func() (func(), error) { return nil, full })
	defer done()
	if err := door.BeforeWait(ctx); !errors.Is(err, full) {
		t.Errorf("the error is %v", err)
	}
}
