package offer

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skillnode/skillnode/node/listing"
)

// taking returns a publisher's offers, each of which takes that long to read.
func taking(publisher string, count int, each time.Duration) []Offer[time.Duration] {
	return slices.Repeat([]Offer[time.Duration]{{Item: each, Skills: []listing.Skill{{Publisher: listing.Publisher{PeerID: publisher}}}}}, count)
}

func TestGatherTellsWhatIsMissingFromWhatIsOnItsWay(t *testing.T) {
	const wait, quick = 3 * time.Second, 70 * time.Millisecond
	for name, c := range map[string]struct {
		offers []Offer[time.Duration]
		made   int
		whole  bool
		err    error
	}{
		"all arrive":          {taking("a", 100, quick), 100, true, nil},
		"one publisher hangs": {append(taking("a", 1000, time.Hour), taking("b", 100, quick)...), 100, false, nil},
		"they keep arriving":  {taking("a", 1000, quick), 0, false, ErrFetching},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			made, whole, err := Gather(t.Context(), wait, c.offers, func(ctx context.Context, o Offer[time.Duration]) (bool, error) {
				select {
				case <-time.After(o.Item):
				case <-ctx.Done():
				}
				return true, ctx.Err()
			})
			if len(made) != c.made || whole != c.whole || !errors.Is(err, c.err) || time.Since(start) > wait {
				t.Errorf("%s: made %d, whole %t, error %v, in %v", name, len(made), whole, err, time.Since(start))
			}
		})
	}
}
