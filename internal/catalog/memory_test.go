package catalog_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
)

// indexBound is the multiple of the entries' bytes that package catalog promises for its text index.
const indexBound = 5

// BenchmarkIndexMemory fills one publisher's allowance with real text, and with texts made to
// cost the most, and reports the text index's heap as a multiple of the entries' bytes: when
// new, and with as many replaced entries as it keeps before it compacts. Run it with -benchtime=1x.
func BenchmarkIndexMemory(b *testing.B) {
	rng := rand.New(rand.NewPCG(4, 4))
	random := func(n int, first, last rune) string {
		chars := make([]rune, n)
		for i := range chars {
			chars[i] = first + rng.Int32N(last-first+1)
		}
		return string(chars)
	}
	letters := func(n int) string { return random(n, 'a', 'z') }
	// A share of 700 bytes gives a publisher the most entries, and so the longest postings.
	described := func(piece func() string) func(*tree.Record) {
		return func(r *tree.Record) {
			var text strings.Builder
			for text.Len() < 700 {
				text.WriteString(piece())
			}
			r.Description = text.String()
		}
	}
	samples := loadSamples(b)
	for _, kind := range []struct {
		name  string
		write func(*tree.Record)
	}{
		{"real", func(r *tree.Record) {
			s := samples[rng.IntN(len(samples))]
			r.Name, r.Description = s.Name, s.Description
		}},
		{"tiny-entries", func(r *tree.Record) { r.Name = letters(3) }},
		{"words", described(func() string { return letters(5) + " " })},
		{"plurals", described(func() string { return letters(5) + "s " })},
		{"camel-case", described(func() string { return letters(4) + "s" + random(1, 'A', 'Z') + letters(3) + "s " })},
		{"long-camel-case", described(func() string { return letters(1) + "X" + letters(60) + "s " })},
		{"han", described(func() string { return random(8, 0x4E00, 0x9FFF) })},
		{"few-han", described(func() string { return random(8, 0x4E00, 0x4FC0) })},
		{"ligatures", described(func() string { return "aB" + random(40, 0xFDF2, 0xFDF8) + " " })},
		{"camel-ligatures", described(func() string { return letters(1) + "X" + letters(16) + strings.Repeat("ⅷ", 15) + "s " })},
		{"short-camel-ligatures", func(r *tree.Record) { r.Name = letters(1) + "X" + letters(9) + strings.Repeat("ⅷ", 50) + "s" }},
		{"squared-kana", described(func() string { return random(8, 0x3300, 0x3357) })},
		{"tags", func(r *tree.Record) {
			for range 16 {
				r.Tags = append(r.Tags, random(20, 0x4E00, 0x9FFF))
			}
		}},
	} {
		b.Run(kind.name, func(b *testing.B) {
			for b.Loop() {
				measureIndex(b, func(i int) *tree.Record {
					r := record(fmt.Sprint(i), "n", "d")
					kind.write(r)
					return r
				})
			}
		})
	}
}

func measureIndex(b *testing.B, entry func(i int) *tree.Record) {
	var records, replacements []*tree.Record
	size := 0
	for size < tree.MaxEntryBytes && len(records) < tree.MaxSkills {
		r := entry(len(records))
		records, size = append(records, r), size+r.Size().EntryBytes
	}
	for i := range len(records) * 12 / 100 {
		replacements = append(replacements, entry(i))
	}
	c, publisher := catalog.New(), listing.Publisher{PeerID: "peer"}
	defer c.Close()
	update(c, publisher, nil, records)

	heap := liveHeap()
	multiple := func(unit string) {
		find(b, c, listing.Query{Text: "index", Limit: 1})
		times := (liveHeap() - heap) / float64(size)
		if b.ReportMetric(times, unit); times > indexBound {
			b.Errorf("%.1f %s is over the bound of %d", times, unit, indexBound)
		}
	}
	start := time.Now()
	multiple("times-new")
	b.ReportMetric(time.Since(start).Seconds(), "build-s")
	update(c, publisher, nil, replacements)
	multiple("times-worn")
	runtime.KeepAlive(records)
	runtime.KeepAlive(replacements)
}
