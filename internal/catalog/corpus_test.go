package catalog_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

// sample is the text of one real tool.
type sample struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

func loadSamples(t testing.TB) []sample {
	t.Helper()
	data, err := os.ReadFile(testkit.Shared(t, "catalog.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	var samples []sample
	for line := range bytes.Lines(data) {
		var s sample
		if err := json.Unmarshal(line, &s); err != nil {
			t.Fatal(err)
		}
		samples = append(samples, s)
	}
	return samples
}

// distinctRecords stretches the samples to n records, no two with the same id or description.
func distinctRecords(samples []sample, n int) []*tree.Record {
	rng := rand.New(rand.NewPCG(1, 1))
	records := make([]*tree.Record, n)
	for i := range records {
		s := samples[i%len(samples)]
		r := record(fmt.Sprintf("org%d/%s-%d", i%997, s.Name, i), strings.Clone(s.Name), fmt.Sprintf("%s (build %d)", s.Description, i))
		r.CapabilityType = skill.Types()[rng.IntN(len(skill.Types()))]
		r.Tags = []string{fmt.Sprint("area", rng.IntN(20)), fmt.Sprint("team", rng.IntN(500))}
		records[i] = r
	}
	return records
}

func record(id, name, description string, tags ...string) *tree.Record {
	return &tree.Record{Tags: tags, Entry: skill.Entry{
		ID: id, Name: name, Description: description, CapabilityType: skill.API, Access: skill.Public, Version: "1.0.0",
	}}
}

// A recollection is how somebody might ask for a sample, or "" if it does not suit this one.
type recollection func(*rand.Rand, sample) string

func nameAsWords(_ *rand.Rand, s sample) string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range s.Name {
		if unicode.IsLower(previous) && unicode.IsUpper(r) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(r)
		previous = r
	}
	return strings.ToLower(strings.Join(plainWords(spaced.String()), " "))
}

// mistypedName drops a letter anywhere in a name of two words, or swaps two.
func mistypedName(rng *rand.Rand, s sample) string {
	words := strings.Fields(nameAsWords(rng, s))
	if len(words) != 2 {
		return ""
	}
	i := rng.IntN(2)
	letters := []rune(words[i])
	if len(letters) < 2 || slices.ContainsFunc(letters, isCJK) {
		return ""
	}
	if at := rng.IntN(len(letters)); at > 0 && rng.IntN(2) == 0 {
		letters[at-1], letters[at] = letters[at], letters[at-1]
	} else {
		letters = slices.Delete(letters, at, at+1)
	}
	words[i] = string(letters)
	return strings.Join(words, " ")
}

// threeWords takes any three different words of the description, however common, out of order.
func threeWords(rng *rand.Rand, s sample) string {
	return threeOf(rng, s, func(string) bool { return true })
}

// threeTellingWords leaves out words of one or two letters, and "the", "and" and "for".
func threeTellingWords(rng *rand.Rand, s sample) string {
	return threeOf(rng, s, func(w string) bool { return len(w) > 2 && w != "the" && w != "and" && w != "for" })
}

func threeOf(rng *rand.Rand, s sample, usable func(string) bool) string {
	var words []string
	seen := map[string]bool{}
	for _, w := range plainWords(strings.ToLower(s.Description)) {
		if !seen[w] && usable(w) && !strings.ContainsFunc(w, isCJK) {
			words, seen[w] = append(words, w), true
		}
	}
	if len(words) < 3 {
		return ""
	}
	at := rng.Perm(len(words))[:3]
	if at[0] < at[1] && at[1] < at[2] {
		at[0], at[2] = at[2], at[0]
	}
	return words[at[0]] + " " + words[at[1]] + " " + words[at[2]]
}

// fewCJK takes four characters in a row from anywhere in the description.
func fewCJK(rng *rand.Rand, s sample) string {
	var spans []string
	for run := range strings.FieldsFuncSeq(s.Description, func(r rune) bool { return !isCJK(r) }) {
		for chars := []rune(run); len(chars) >= 4; chars = chars[1:] {
			spans = append(spans, string(chars[:4]))
		}
	}
	if len(spans) == 0 {
		return ""
	}
	return spans[rng.IntN(len(spans))]
}

// halfTyped stops anywhere in the name, as the web page sees it while somebody types.
func halfTyped(rng *rand.Rand, s sample) string {
	chars := []rune(nameAsWords(rng, s))
	return string(chars[:min(len(chars), 1+rng.IntN(len(chars)+1))])
}

// draw returns a sample that the recollection suits, and the text for it.
func (recall recollection) draw(rng *rand.Rand, samples []sample) (int, string) {
	for {
		i := rng.IntN(len(samples))
		if text := recall(rng, samples[i]); text != "" {
			return i, text
		}
	}
}

func plainWords(s string) []string {
	return strings.FieldsFunc(s, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func isCJK(r rune) bool {
	return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul)
}
