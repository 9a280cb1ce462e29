package offer

import (
	"context"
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

func TestGatherIsWholeOnlyIfAllArrive(t *testing.T) {
	const wait, quick = 3 * time.Second, 70 * time.Millisecond
	for name, c := range map[string]struct {
		offers []Offer[time.Duration]
		made   int
		whole  bool
	}{
		"all arrive":          {taking("a", 100, quick), 100, true},
		"one publisher hangs": {append(taking("a", 1000, time.Hour), taking("b", 100, quick)...), 100, false},
		"they keep arriving":  {taking("a", 1000, quick), int(wait/quick) * workersPerPublisher, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			made, whole := Gather(t.Context(), wait, c.offers, func(ctx context.Context, o Offer[time.Duration]) (bool, error) {
				select {
				case <-time.After(o.Item):
				case <-ctx.Done():
				}
				return true, ctx.Err()
			})
			if len(made) != c.made || whole != c.whole || time.Since(start) > wait {
				t.Errorf("%s: made %d, whole %t, in %v", name, len(made), whole, time.Since(start))
			}
		})
	}
}
