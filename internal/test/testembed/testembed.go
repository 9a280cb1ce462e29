// Package testembed is a mock of an OpenAI-compatible embeddings API.
package testembed

import (
	"cmp"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode"

	"github.com/go-json-experiment/json"
)

// Dimensions is the size of its vectors.
const Dimensions = 384

// synonyms is all that the model understands.
var synonyms = map[string]string{"umbrella": "weather", "french": "translate"}

// Vector is the sum of a random direction for each word. Each seed is another model.
func Vector(text string, seed uint64) []float32 {
	sum := make([]float32, Dimensions)
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		hash := fnv.New64()
		hash.Write([]byte(cmp.Or(synonyms[word], word)))
		random := rand.NewPCG(hash.Sum64(), seed)
		for i := range sum {
			sum[i] += float32(int8(random.Uint64()))
		}
	}
	return sum
}

// A Behaviour answers a request for the vectors of some texts.
type Behaviour func(w http.ResponseWriter, r *http.Request, texts []string)

// Model answers properly, though in reverse order.
func Model(seed uint64) Behaviour {
	return Answer(func(text string) any { return Vector(text, seed) })
}

// Answer gives each text what embed returns, last text first.
func Answer(embed func(text string) any) Behaviour {
	return func(w http.ResponseWriter, _ *http.Request, texts []string) {
		var data []any
		for i, text := range slices.Backward(texts) {
			data = append(data, map[string]any{"object": "embedding", "index": i, "embedding": embed(text)})
		}
		_ = json.MarshalWrite(w, map[string]any{"object": "list", "data": data}) // the caller may have left
	}
}

// Hang never answers.
func Hang(_ http.ResponseWriter, r *http.Request, _ []string) { <-r.Context().Done() }

// API behaves as Model(0) until it is told otherwise.
type API struct {
	mu        sync.Mutex
	behaviour Behaviour
	texts     []string
}

// Serve listens on loopback until the test ends, and returns the URL.
func (a *API) Serve(t testing.TB) string {
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	return server.URL
}

// Behave sets how later requests are answered.
func (a *API) Behave(b Behaviour) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.behaviour = b
}

// Sent returns the texts so far that contain part, in order.
func (a *API) Sent(part string) []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(a.texts), func(text string) bool { return !strings.Contains(text, part) })
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var asked struct {
		Model string   `json:"model"`
		Input []string `json:"input"`
	}
	err := json.UnmarshalRead(r.Body, &asked)
	if err != nil || r.URL.Path != "/v1/embeddings" || asked.Model == "" || len(asked.Input) > 32 || slices.Contains(asked.Input, "") {
		http.Error(w, "bad request", http.StatusBadRequest)
		return
	}
	a.mu.Lock()
	a.texts = append(a.texts, asked.Input...)
	behave := a.behaviour
	a.mu.Unlock()
	if behave == nil {
		behave = Model(0)
	}
	behave(w, r, asked.Input)
}
