//go:build bench && linux

package bench

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/blevesearch/bleve/v2"
	"github.com/blevesearch/bleve/v2/analysis/lang/en"
	"github.com/blevesearch/bleve/v2/index/scorch"

	"github.com/skillnode/skillnode/internal/embedding"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/test/testsets"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/source"
)

var tuning = flag.Bool("tuning", false, "score the half of each set's requests that is for tuning, and not the half that is reported")

// retrievalTargets are nDCG@5, by set.
var retrievalTargets = map[string]struct{ words, both float64 }{
	"metatool": {0.56, 0.70}, "seal-tools": {0.89, 0.90}, "livemcpbench": {0.34, 0.40},
}

// A ranker returns the ids of the five tools that suit a request best.
type ranker func(query string) []string

// TestRetrieval scores search on the public sets. -run Retrieval/words needs no model.
func TestRetrieval(t *testing.T) {
	eachSet := func(t *testing.T, measure func(t *testing.T, name string, tools []testsets.Tool, score func(ranker) float64)) {
		for _, name := range testsets.Names() {
			t.Run(name, func(t *testing.T) {
				set := testsets.Load(t, name)
				requests := set.Reported
				if *tuning {
					requests = set.Tuning
				}
				measure(t, name, set.Tools, func(rank ranker) float64 { return testsets.NDCG(requests, rank) })
			})
		}
	}
	t.Run("words", func(t *testing.T) {
		eachSet(t, func(t *testing.T, name string, tools []testsets.Tool, score func(ranker) float64) {
			ours, target := score(byNode(t, node.Config{}, tools)), retrievalTargets[name].words
			report(ours >= target, fmt.Sprint(target), "nDCG@5 by words: %.3f; BM25 %.3f", ours, score(byBM25(t, tools)))
		})
	})
	t.Run("model", func(t *testing.T) {
		m := serveModel(t, "all-MiniLM-L6-v2")
		eachSet(t, func(t *testing.T, name string, tools []testsets.Tool, score func(ranker) float64) {
			bm25, alone := score(byBM25(t, tools)), score(byCosine(t, m, tools))
			cfg := node.Config{Embeddings: node.Embeddings{URL: m.remembering(t), Model: m.name}}
			ours, target := score(byNode(t, cfg, tools)), retrievalTargets[name].both
			report(ours >= target && ours > max(bm25, alone), fmt.Sprint(target, ", and above both"),
				"nDCG@5 with the model: %.3f; BM25 %.3f; the model alone %.3f", ours, bm25, alone)
		})
	})
}

// TestRetrievalAcrossLanguages asks for MetaTool's English tools in other languages. The requests
// are model-labelled. Here the node talks to the server itself, with no remembered vectors.
func TestRetrievalAcrossLanguages(t *testing.T) {
	var requests []testsets.Request
	for query, tool := range map[string]string{
		"Y a-t-il eu un tremblement de terre récemment ?":   "EarthquakeTool",
		"Je cherche un emploi de comptable":                 "JobTool",
		"Wird es morgen in Hamburg regnen?":                 "WeatherTool",
		"Ich möchte eine Partie Schach spielen":             "Chess",
		"¿Cuántos dólares son cien euros al cambio de hoy?": "ExchangeTool",
		"Recomiéndame un regalo para mi madre":              "GiftTool",
		"Quero alugar ou comprar uma casa":                  "HouseRentingTool HousePurchasingTool",
		"Посоветуй книгу для чтения":                        "BookTool",
		"给我看今天的最新新闻":                                        "NewsTool",
		"帮我做一个音乐播放列表":                                       "MusicTool",
		"近くのレストランを予約したい":                                    "RestaurantBookingTool",
		"أريد تحسين سيرتي الذاتية":                          "ResumeTool",
	} {
		requests = append(requests, testsets.Request{Query: query, Relevant: strings.Fields(tool)})
	}
	tools, m := testsets.Load(t, "metatool").Tools, serveModel(t, "paraphrase-multilingual-MiniLM-L12-v2")
	words, alone := testsets.NDCG(requests, byNode(t, node.Config{}, tools)), testsets.NDCG(requests, byCosine(t, m, tools))
	ours := testsets.NDCG(requests, byNode(t, node.Config{Embeddings: node.Embeddings{URL: m.url, Model: m.name}}, tools))
	report(ours > words, "above words", "nDCG@5 of %d requests with the model: %.3f; by words %.3f; the model alone %.3f", len(requests), ours, words, alone)
}

// byNode publishes the tools on a real node.
func byNode(t *testing.T, cfg node.Config, tools []testsets.Tool) ranker {
	var skills []*source.Skill
	for _, tool := range tools {
		skills = append(skills, tool.Skill(t))
	}
	from := &testnet.Source{}
	from.Set(skills...)
	cfg.Sources = []source.Source{from}
	n := testnet.Start(t, cfg)
	if listed := n.Status(false).Skills.Own; listed != len(tools) {
		t.Fatalf("%d of %d tools are listed: %v", listed, len(tools), n.Problems())
	}
	return func(query string) (ids []string) {
		for s := range settledFind(t, n, query, 5).All() {
			ids = append(ids, s.ID)
		}
		return ids
	}
}

// byBM25 is bleve with its English analyser, over a tool's name as words, its description and its parameters.
func byBM25(t *testing.T, tools []testsets.Tool) ranker {
	mapping := bleve.NewIndexMapping()
	mapping.ScoringModel, mapping.DefaultAnalyzer, mapping.DefaultField = "bm25", en.AnalyzerName, "text"
	index, err := bleve.NewUsing("", mapping, scorch.Name, scorch.Name, nil)
	must(t, err)
	t.Cleanup(func() { index.Close() })
	batch := index.NewBatch()
	for _, tool := range tools {
		text := embedding.Text(tool.Name, "") + tool.Description
		for _, input := range tool.Inputs() {
			text += " " + embedding.Text(input.Name, "") + input.Description
		}
		must(t, batch.Index(tool.ID, map[string]string{"text": text}))
	}
	must(t, index.Batch(batch))
	return func(query string) (ids []string) {
		found, err := index.Search(bleve.NewSearchRequestOptions(bleve.NewMatchQuery(query), 5, 0, false))
		must(t, err)
		for _, hit := range found.Hits {
			ids = append(ids, hit.ID)
		}
		return ids
	}
}

// byCosine is the model alone, on the text that a node sends, at full precision. The server's vectors have length 1.
func byCosine(t *testing.T, m *model, tools []testsets.Tool) ranker {
	embed := func(text string) []float32 {
		answer, err := m.embed(firstBytes(text, 1000))
		if err != nil { // too many tokens
			answer, err = m.embed(firstBytes(text, 500))
		}
		must(t, err)
		return answer.Data[0].Embedding
	}
	vectors := map[string][]float32{}
	for _, tool := range tools {
		vectors[tool.ID] = embed(embedding.Text(tool.Name, tool.Description))
	}
	ids := slices.Sorted(maps.Keys(vectors))
	return func(query string) []string {
		asked, cosines := embed(query), make(map[string]float32, len(ids))
		for id, vector := range vectors {
			var sum float32
			for i, x := range vector {
				sum += x * asked[i]
			}
			cosines[id] = sum
		}
		return slices.SortedStableFunc(slices.Values(ids), func(a, b string) int { return cmp.Compare(cosines[b], cosines[a]) })[:5]
	}
}

// settledFind asks again until the answer waits for neither the index nor a vector.
func settledFind(t *testing.T, n *node.Node, query string, limit int) (found node.Result) {
	testkit.Within(t, 30*time.Minute, func() (err error) {
		found, err = n.FindContext(t.Context(), node.Query{Text: firstBytes(query, 8<<10), Limit: limit})
		must(t, err)
		if found.Fleeting {
			return fmt.Errorf("the answer is not final: %v", n.Problems())
		}
		return nil
	})
	return found
}

func firstBytes(text string, size int) string {
	return strings.ToValidUTF8(text[:min(len(text), size)], "")
}
