package catalog_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
)

// Only the very skill that was drawn counts as found, not another with its name or words,
// and the ids give no hint.
func TestKnownItemsAreInTheTopTen(t *testing.T) {
	testkit.Slow(t)
	samples := loadSamples(t)
	records := make([]*tree.Record, len(samples))
	for i, s := range samples {
		records[i] = record(fmt.Sprint("skill", i), s.Name, s.Description)
	}
	c := filled(t, records)

	for name, tc := range map[string]struct {
		recall recollection
		least  float64
	}{
		"name as words":       {nameAsWords, 95},
		"any three words":     {threeWords, 95},
		"three telling words": {threeTellingWords, 95},
		"CJK characters":      {fewCJK, 95},
		"mistyped name":       {mistypedName, 90},
	} {
		t.Run(name, func(t *testing.T) {
			const draws = 2000
			rng, found := rand.New(rand.NewPCG(3, 3)), 0
			for range draws {
				i, text := tc.recall.draw(rng, samples)
				result := find(t, c, listing.Query{Text: text, Limit: 10})
				if slices.ContainsFunc(skillsOf(result), func(s listing.Skill) bool { return s.ID == records[i].ID }) {
					found++
				}
			}
			rate := 100 * float64(found) / draws
			t.Logf("found %.1f%% of %d", rate, draws)
			if rate < tc.least {
				t.Errorf("want at least %v%%", tc.least)
			}
		})
	}
}
