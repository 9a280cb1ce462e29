//go:build bench && linux

package bench

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
)

func TestSearch(t *testing.T) {
	const total = 100_000
	n := testnet.Start(t, node.Config{})
	for half := range 2 {
		publisher := testnet.Start(t, node.Config{}, n)
		testnet.Publish(t, publisher, descriptors(half*total/2, total/2)...)
		testkit.Eventually(t, func() error {
			if listed := n.Status(false).Skills.Network; listed < (half+1)*total/2 {
				return fmt.Errorf("%d skills", listed)
			}
			return nil
		})
		testnet.Close(t, publisher)
	}
	search := func(text string) {
		_, err := n.Find(node.Query{Text: text, Limit: 10})
		must(t, err)
	}
	build := timed(func() { search("first") })
	awaitQuiet(t)

	random := rand.New(rand.NewPCG(1, 0))
	var ours, scans []time.Duration
	for i := range 3000 {
		text := query(random)
		ours = append(ours, timed(func() { search(text) }))
		if i%100 == 0 {
			scans = append(scans, timed(func() { scan(t, n, text) }))
		}
	}
	report(percentile(ours, 99) <= 10*time.Millisecond, "10 ms at p99", "top 10 of 100,000: %s median, %s at p99; unranked scan %s median; index built in %s",
		ms(median(ours)), ms(percentile(ours, 99)), ms(median(scans)), ms(build))
}

// query is a name, a name being typed, or one to three words of a description.
func query(random *rand.Rand) string {
	t := corpus()[random.IntN(len(corpus()))]
	words, name := strings.Fields(t.Description), []rune(t.Name)
	switch kind := random.IntN(5); {
	case kind == 0 || len(words) == 0:
		return t.Name
	case kind == 1:
		return string(name[:1+random.IntN(len(name))])
	default:
		random.Shuffle(len(words), func(a, b int) { words[a], words[b] = words[b], words[a] })
		text := []rune(strings.Join(words[:min(len(words), kind-1)], " "))
		return string(text[:min(len(text), 100)])
	}
}

// scan is the baseline: what a client without search would do with the whole list.
func scan(t *testing.T, n *node.Node, text string) (matches int) {
	all, err := n.Find(node.Query{})
	must(t, err)
	words := strings.Fields(strings.ToLower(text))
	for s := range all.All() {
		haystack := strings.ToLower(s.Name + " " + s.Description)
		if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(haystack, word) }) {
			matches++
		}
	}
	return matches
}
