package catalog_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

const (
	benchSkills  = 100_000
	benchQueries = 600
)

// finder answers a query and returns how many skills match.
type finder func(listing.Query) (int, error)

// BenchmarkSearch takes the top 10 of 100,000 skills, with the exact total, from the catalog and
// from bleve. An operation is one pass over all the queries. Each query counts with its quickest
// pass, which leaves out other work on the machine, so run it with -benchtime=3x.
func BenchmarkSearch(b *testing.B) {
	samples := loadSamples(b)
	records := distinctRecords(samples, benchSkills)
	queries := mixedQueries(samples)
	for _, engine := range []struct {
		name  string
		build func(*testing.B, []*tree.Record) finder
	}{
		{"catalog", buildCatalog},
		{"bleve-prefix-queries", buildBleve(prefixQueries)},
		{"bleve-edge-ngrams", buildBleve(edgeNgrams)},
		{"bleve-without-prefixes", buildBleve(noPrefixes)},
	} {
		b.Run(engine.name, func(b *testing.B) {
			heap, start := liveHeap(), time.Now()
			find := engine.build(b, records)
			built, held := time.Since(start), liveHeap()-heap

			quickest := slices.Repeat([]time.Duration{time.Hour}, len(queries))
			for b.Loop() {
				for i, q := range queries {
					start := time.Now()
					if _, err := find(q); err != nil {
						b.Fatal(err)
					}
					quickest[i] = min(quickest[i], time.Since(start))
				}
			}
			slices.Sort(quickest)
			b.ReportMetric(quickest[len(quickest)/2].Seconds()*1e3, "p50-ms")
			b.ReportMetric(quickest[len(quickest)*99/100].Seconds()*1e3, "p99-ms")
			b.ReportMetric(built.Seconds(), "build-s")
			b.ReportMetric(held/(1<<20), "heap-MiB")
		})
	}
}

// BenchmarkList takes pages from the middle of 500,000 skills, beside the cost of listing them all.
func BenchmarkList(b *testing.B) {
	records := distinctRecords([]sample{{"get_weather", "Tells the weather"}}, 500_000)
	c := filled(b, records)
	middle := find(b, c, listing.Query{Limit: len(records) / 2}).NextCursor
	for name, q := range map[string]listing.Query{
		"everything": {},
		"page":       {Limit: 50, Cursor: middle},
		"type":       {Limit: 50, Cursor: middle, Type: skill.Task},
		"tag":        {Limit: 50, Cursor: middle, Tag: "team7"},
		"publisher":  {Limit: 50, Cursor: middle, Publisher: "peer7"},
		"id":         {ID: records[77].ID},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				find(b, c, q)
			}
		})
	}
}

// mixedQueries asks in every way equally often, and filters two queries in five.
func mixedQueries(samples []sample) []listing.Query {
	rng := rand.New(rand.NewPCG(2, 2))
	ways := []recollection{nameAsWords, threeWords, fewCJK, halfTyped}
	queries := make([]listing.Query, benchQueries)
	for i := range queries {
		q := listing.Query{Limit: 10}
		_, q.Text = ways[i%len(ways)].draw(rng, samples)
		switch i % 5 {
		case 0:
			q.Type = skill.API
		case 1:
			q.Tag = "area7"
		}
		queries[i] = q
	}
	return queries
}

func buildCatalog(b *testing.B, records []*tree.Record) finder {
	c := filled(b, records)
	find := func(q listing.Query) (int, error) {
		result, err := c.Find(q)
		return result.Total, err
	}
	if _, err := find(listing.Query{Text: "index"}); err != nil {
		b.Fatal(err)
	}
	return find
}

// filled returns a catalog that has the records from publishers of 500 each.
func filled(t testing.TB, records []*tree.Record) *catalog.Catalog {
	c := catalog.New()
	t.Cleanup(c.Close)
	for i, batch := range slices.Collect(slices.Chunk(records, 500)) {
		update(c, listing.Publisher{PeerID: fmt.Sprint("peer", i)}, nil, batch)
	}
	return c
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // empties pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
