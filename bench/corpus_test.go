//go:build bench && linux

package bench

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/test/testsets"
	"github.com/skillnode/skillnode/skill"
)

type text struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

// corpus is the names and descriptions of real tools, or generated ones where those are absent.
var corpus = sync.OnceValue(func() (texts []text) {
	data, err := os.ReadFile(filepath.Join(testkit.Root(), "..", "shared", "data", "catalog.jsonl"))
	if err != nil {
		fmt.Println("    (no catalog.jsonl beside the checkout; using generated text)")
		return generatedTexts()
	}
	for line := range bytes.Lines(data) {
		var t text
		if err := json.Unmarshal(line, &t); err != nil {
			panic(err)
		}
		texts = append(texts, t)
	}
	return texts
})

func generatedTexts() (texts []text) {
	random := rand.New(rand.NewPCG(1, 0))
	ranks := rand.NewZipf(random, 1.1, 3, 20_000)
	words := func(count int, separator string) string {
		parts := make([]string, count)
		for i := range parts {
			for n := ranks.Uint64() + 100; n > 0; n /= 60 {
				parts[i] += string("bdfgklmnprtv"[n%12]) + string("aeiou"[n/12%5])
			}
		}
		return strings.Join(parts, separator)
	}
	for range 9000 {
		texts = append(texts, text{words(2, "_"), words(4+random.IntN(30), " ")})
	}
	return texts
}

// descriptor returns the skill with that number. Past the corpus's end the text repeats under new ids.
func descriptor(number int) *skill.Descriptor {
	t := corpus()[number*7919%len(corpus())] // a prime stride mixes the sources
	d := testnet.Descriptor(fmt.Sprintf("com.example.skill-%d-v1", number), skill.API, skill.Public)
	d.Name, d.Description = t.Name, t.Description
	d.Inputs = []skill.Parameter{{Name: "query", Type: "string", Description: "What to ask.", Required: true}}
	return d
}

func descriptors(first, count int) []skill.Document {
	docs := make([]skill.Document, count)
	for i := range docs {
		docs[i] = descriptor(first + i)
	}
	return docs
}

var networkSize = flag.Int("skills", 100_000, "how many skills the large network has")

// withParameters is descriptors, each with the parameters of a real tool and a description that no other has.
func withParameters(t *testing.T, first, count int) []skill.Document {
	tools := slices.Concat(testsets.Load(t, "seal-tools").Tools, testsets.Load(t, "livemcpbench").Tools)
	docs := make([]skill.Document, count)
	for i := range docs {
		number := first + i
		d := descriptor(number)
		d.Description, d.Inputs = fmt.Sprint(number, " ", firstBytes(d.Description, 4000)), tools[number%len(tools)].Inputs()
		docs[i] = d
	}
	return docs
}

func skillsFolder(t *testing.T, docs []skill.Document) string {
	dir := t.TempDir()
	for i, d := range docs {
		must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".json")), d.(*skill.Descriptor).JSON(), 0o600))
	}
	return dir
}
