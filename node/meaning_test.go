package node_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/test/testembed"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/skill"
)

func about(id, topic string, access skill.Access) *skill.Descriptor {
	d := testnet.Descriptor(id, skill.API, access)
	d.Name, d.Description = topic, topic+" for "+id
	return d
}

// finalAnswer waits for an answer that is not fleeting, and returns its ids and scores.
func finalAnswer(t *testing.T, n *node.Node, q node.Query) (hits string) {
	t.Helper()
	var found node.Result
	testkit.Eventually(t, func() (err error) {
		if found, err = n.FindContext(t.Context(), q); err == nil && found.Fleeting {
			return fmt.Errorf("fleeting: %v", n.Problems())
		}
		return err
	})
	for s := range found.All() {
		hits += fmt.Sprintf("%s=%v ", s.ID, s.Score)
	}
	return hits
}

func wantFirst(t *testing.T, n *node.Node, q node.Query, id string) {
	t.Helper()
	if hits := finalAnswer(t, n, q); !strings.HasPrefix(hits, id+"=") {
		t.Fatalf("%q finds %s, want %s first", q.Text, hits, id)
	}
}

func TestSearchByMeaningFollowsTheCatalogThroughARestart(t *testing.T) {
	api := &testembed.API{}
	cfg := node.Config{DataDir: t.TempDir(), Embeddings: node.Embeddings{URL: api.Serve(t), Model: "m"}}
	n := testnet.Start(t, cfg)
	publisher := testnet.Start(t, node.Config{}, n)
	testnet.Publish(t, publisher, about("a", "weather", skill.Public), about("b", "invoice", skill.Public), about("c", "chess", skill.Public))
	testnet.AwaitAll(t, []*node.Node{n}, "a", "b", "c")
	wantFirst(t, n, node.Query{Text: "umbrella"}, "a")
	if err := testnet.Lists(n, node.Query{Text: "umbrella"}); err != nil {
		t.Errorf("Find goes by words alone, but: %v", err)
	}

	testnet.Publish(t, publisher, about("b", "translate", skill.Public))
	if err := publisher.Withdraw("c"); err != nil {
		t.Fatal(err)
	}
	testnet.AwaitAll(t, []*node.Node{n}, "a", "b")
	for range 2 {
		wantFirst(t, n, node.Query{Text: "french"}, "b")
		if got, sent := n.Status(false).Embeddings, api.Sent(" for "); got.Embedded != 2 || got.Total != 2 || len(sent) != 4 {
			t.Errorf("status %+v after sending %q", got, sent)
		}
		testnet.Close(t, n)
		n = testnet.Start(t, cfg)
	}
}

func TestSearchGoesByWordsWhileTheAPIFails(t *testing.T) {
	testkit.Slow(t)
	for name, behaviour := range map[string]testembed.Behaviour{
		"slow":  testembed.Hang,
		"down":  func(http.ResponseWriter, *http.Request, []string) { panic(http.ErrAbortHandler) },
		"wrong": testembed.Answer(func(string) any { return []int{1, 2, 3} }),
	} {
		t.Run(name, func(t *testing.T) {
			api := &testembed.API{}
			n := testnet.Start(t, node.Config{Embeddings: node.Embeddings{URL: api.Serve(t), Model: "m"}})
			testnet.Publish(t, n, about("a", "weather", skill.Public), about("b", "chess", skill.Public))
			wantFirst(t, n, node.Query{Text: "umbrella"}, "a")
			api.Behave(behaviour)
			found, err := n.FindContext(t.Context(), node.Query{Text: "umbrella chess"})
			if err != nil || found.Total != 1 || found.At(0).ID != "b" || !found.Fleeting {
				t.Fatalf("found %+v, %v", found, err)
			}
			testkit.Eventually(t, func() error { return testnet.HasProblem(n, problem.Embeddings) })
		})
	}
}

func TestPrivateSkillsChangeNoAnonymousSearchByMeaning(t *testing.T) {
	n := testnet.Start(t, node.Config{Embeddings: node.Embeddings{URL: new(testembed.API).Serve(t), Model: "m"}})
	testnet.Publish(t, n, about("a", "weather report", skill.Public), about("b", "chess", skill.Public))
	seen := func() string {
		answer := finalAnswer(t, n, node.Query{Text: "umbrella report"})
		return fmt.Sprint(answer, n.Status(false).Embeddings, door.Of(n).Revision(listing.Ranking, false))
	}
	before := seen()
	testnet.Publish(t, n, about("secret", "weather", skill.Private))
	wantFirst(t, n, node.Query{Text: "umbrella", Private: true}, "secret")
	if after := seen(); after != before {
		t.Errorf("an anonymous caller saw %s, and then %s", before, after)
	}
}

func TestEmbeddingsThatCannotWork(t *testing.T) {
	const url = "http://127.0.0.1:1"
	for cause, cfg := range map[string]node.Config{
		"a light node":  {Light: true, Embeddings: node.Embeddings{URL: url, Model: "m"}},
		"model's name":  {Embeddings: node.Embeddings{URL: url}},
		"needs the URL": {Embeddings: node.Embeddings{Model: "m"}},
		"http or https": {Embeddings: node.Embeddings{URL: "localhost:11434", Model: "m"}},
	} {
		_, err := node.Start(cfg)
		if _, ok := errors.AsType[*node.ConfigError](err); !ok || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
}
