package catalog_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/blevesearch/bleve/v2"
	"github.com/blevesearch/bleve/v2/analysis/analyzer/custom"
	"github.com/blevesearch/bleve/v2/analysis/lang/cjk"
	"github.com/blevesearch/bleve/v2/analysis/lang/en"
	"github.com/blevesearch/bleve/v2/analysis/token/camelcase"
	"github.com/blevesearch/bleve/v2/analysis/token/edgengram"
	"github.com/blevesearch/bleve/v2/analysis/token/lowercase"
	"github.com/blevesearch/bleve/v2/analysis/tokenizer/unicode"
	"github.com/blevesearch/bleve/v2/index/scorch"
	"github.com/blevesearch/bleve/v2/mapping"
	"github.com/blevesearch/bleve/v2/search/query"

	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
)

// prefixMethod is how bleve matches a half-typed last word.
type prefixMethod int

const (
	noPrefixes    prefixMethod = iota
	prefixQueries              // expand it as the query runs
	edgeNgrams                 // index the prefixes of every word
)

// buildBleve is the baseline: bleve in memory with nothing stored. It is spared part of the job:
// name, id and tags share a field, and it neither puts exact names first nor sets replicas aside.
func buildBleve(prefixes prefixMethod) func(*testing.B, []*tree.Record) finder {
	return func(b *testing.B, records []*tree.Record) finder {
		index, err := bleve.NewUsing("", bleveMapping(b, prefixes), scorch.Name, scorch.Name, nil)
		if err != nil {
			b.Fatal(err)
		}
		b.Cleanup(func() { index.Close() })
		batch := index.NewBatch() // one segment, which is the quickest to search
		for _, r := range records {
			err = errors.Join(err, batch.Index(r.ID, map[string]any{
				"title":       strings.ReplaceAll(r.Name+" "+r.ID+" "+strings.Join(r.Tags, " "), "_", " "),
				"description": r.Description, "type": string(r.CapabilityType), "tag": r.Tags,
			}))
		}
		if err := errors.Join(err, index.Batch(batch)); err != nil {
			b.Fatal(err)
		}
		return func(q listing.Query) (int, error) {
			result, err := index.Search(bleve.NewSearchRequestOptions(bleveQuery(q, prefixes), q.Limit, 0, false))
			if err != nil {
				return 0, err
			}
			return int(result.Total), nil
		}
	}
}

func bleveMapping(b *testing.B, prefixes prefixMethod) mapping.IndexMapping {
	m := bleve.NewIndexMapping()
	m.ScoringModel, m.DefaultAnalyzer, m.DefaultMapping = "bm25", "skills", bleve.NewDocumentStaticMapping()
	if err := m.AddCustomAnalyzer("skills", map[string]any{
		"type": custom.Name, "tokenizer": unicode.Name,
		"token_filters": []string{cjk.BigramName, camelcase.Name, lowercase.Name, en.StopName, en.SnowballStemmerName},
	}); err != nil {
		b.Fatal(err)
	}
	for name, analyzer := range map[string]string{"title": "skills", "description": "skills", "type": "keyword", "tag": "keyword"} {
		m.DefaultMapping.AddFieldMappingsAt(name, &mapping.FieldMapping{Type: "text", Analyzer: analyzer, Index: true})
	}
	if prefixes == edgeNgrams {
		if err := errors.Join(
			m.AddCustomTokenFilter("edges", map[string]any{"type": edgengram.Name, "min": 1.0, "max": 12.0}),
			m.AddCustomAnalyzer("edges", map[string]any{
				"type": custom.Name, "tokenizer": unicode.Name, "token_filters": []string{camelcase.Name, lowercase.Name, "edges"},
			}),
		); err != nil {
			b.Fatal(err)
		}
		for _, name := range []string{"title", "description"} {
			m.DefaultMapping.AddFieldMappingsAt(name, &mapping.FieldMapping{Name: name + "Edges", Type: "text", Analyzer: "edges", Index: true})
		}
	}
	return m
}

func bleveQuery(q listing.Query, prefixes prefixMethod) query.Query {
	words := bleve.NewDisjunctionQuery()
	for field, boost := range map[string]query.Boost{"title": 3, "description": 1} {
		words.AddQuery(&query.MatchQuery{Match: q.Text, FieldVal: field, BoostVal: &boost})
		switch last := q.Text[strings.LastIndex(q.Text, " ")+1:]; {
		case last != "" && prefixes == edgeNgrams:
			words.AddQuery(&query.TermQuery{Term: last, FieldVal: field + "Edges", BoostVal: new(boost / 2)})
		case last != "" && prefixes == prefixQueries:
			words.AddQuery(&query.PrefixQuery{Prefix: last, FieldVal: field, BoostVal: new(boost / 2)})
		}
	}
	switch {
	case q.Type != "":
		return bleve.NewConjunctionQuery(words, &query.TermQuery{Term: string(q.Type), FieldVal: "type"})
	case q.Tag != "":
		return bleve.NewConjunctionQuery(words, &query.TermQuery{Term: q.Tag, FieldVal: "tag"})
	}
	return words
}
