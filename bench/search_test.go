//go:build bench && linux

package bench

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testembed"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/test/testsets"
	"github.com/skillnode/skillnode/node"
)

func TestSearch(t *testing.T) {
	total := *networkSize
	n := testnet.Start(t, node.Config{Embeddings: node.Embeddings{URL: new(testembed.API).Serve(t), Model: "mock"}})
	for half := range 2 {
		publisher := testnet.Start(t, node.Config{}, n)
		testnet.Publish(t, publisher, withParameters(t, half*total/2, total/2)...)
		testkit.Within(t, 30*time.Minute, func() error {
			if status := n.Status(false).Embeddings; status.Embedded < (half+1)*total/2 {
				return fmt.Errorf("%+v", status)
			}
			return nil
		})
		testnet.Close(t, publisher)
	}
	awaitQuiet(t)

	var requests []testsets.Request
	for _, name := range testsets.Names() {
		requests = append(requests, testsets.Load(t, name).Reported...)
	}
	random := rand.New(rand.NewPCG(1, 0))
	var short, sentences []string
	for range 1000 { // the node remembers the vectors of this many
		short = append(short, query(random))
		sentences = append(sentences, firstBytes(requests[random.IntN(len(requests))].Query, 8<<10))
	}
	measure := func(kind string, texts []string, target time.Duration) {
		timeEach := func(search func(text string)) (times []time.Duration) {
			for _, text := range texts {
				times = append(times, timed(func() { search(text) }))
			}
			return times
		}
		words := timeEach(func(text string) {
			_, err := n.Find(node.Query{Text: text, Limit: 10})
			must(t, err)
		})
		report(percentile(words, 99) <= target, ms(target)+" at p99", "%s, top 10 of %d: %s median, %s at p99; one unranked scan %s",
			kind, total, ms(median(words)), ms(percentile(words, 99)), ms(timed(func() { scan(t, n, texts[0]) })))

		byMeaning := func(text string) { settledFind(t, n, text, 10) }
		timeEach(byMeaning) // so that the API's time is left out of the next round
		both := timeEach(byMeaning)
		report(percentile(both, 99) <= 50*time.Millisecond, "50 ms at p99", "%s, with vectors: %s median, %s at p99", kind, ms(median(both)), ms(percentile(both, 99)))
	}
	measure("short queries", short, 10*time.Millisecond)
	measure("sentences", sentences, 25*time.Millisecond)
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
