package catalog_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
)

// Only the very skill that was drawn counts as found, not another with its name or words,
// and the ids give no hint.
func TestKnownItemsAreInTheTopTen(t *testing.T) {
	samples := loadSamples(t)
	records := make([]*tree.Record, len(samples))
	for i, s := range samples {
		records[i] = record(fmt.Sprint("skill", i), s.Name, s.Description)
	}
	c := filled(t, records)

	for name, recall := range map[string]recollection{
		"name as words":       nameAsWords,
		"any three words":     threeWords,
		"three telling words": threeTellingWords,
		"CJK characters":      fewCJK,
	} {
		t.Run(name, func(t *testing.T) {
			const draws, least = 2000, 95
			rng, found := rand.New(rand.NewPCG(3, 3)), 0
			for range draws {
				i, text := recall.draw(rng, samples)
				result := find(t, c, listing.Query{Text: text, Limit: 10})
				if slices.ContainsFunc(skillsOf(result), func(s listing.Skill) bool { return s.ID == records[i].ID }) {
					found++
				}
			}
			rate := 100 * float64(found) / draws
			t.Logf("found %.1f%% of %d", rate, draws)
			if rate < least {
				t.Errorf("want at least %v%%", least)
			}
		})
	}
}
