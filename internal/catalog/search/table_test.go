package search

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

func keysOf(t *table, prefix string) []string {
	var keys []string
	for key := range t.withPrefix(prefix) {
		keys = append(keys, string(key))
	}
	return keys
}

func TestATableIsASortedMap(t *testing.T) {
	pieces := []string{"a", "b", "ab", "\x00", "\xff", strings.Repeat("a", 150), strings.Repeat("b", maxBlock)}
	keys := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 4), func(p []string) string { return strings.Join(p, "") })
	testkit.Check(t, func(t *rapid.T) {
		var tab table
		model := map[string]string{}
		for range rapid.IntRange(0, 200).Draw(t, "steps") {
			key := keys.Draw(t, "key")
			if rapid.IntRange(0, 30).Draw(t, "action") == 30 {
				tab.rewrite(func(k, old []byte) ([]byte, bool) { return old, !strings.HasSuffix(string(k), key) })
				maps.DeleteFunc(model, func(k, _ string) bool { return strings.HasSuffix(k, key) })
				continue
			}
			value := strings.Repeat("v", rapid.IntRange(0, 200).Draw(t, "size"))
			tab.update(key, func(old []byte) []byte {
				if want, ok := model[key]; string(old) != want || (old != nil) != ok {
					t.Fatalf("%q was %q, want %q", key, old, want)
				}
				return []byte(value)
			})
			model[key] = value
		}
		for key, want := range model {
			if got := tab.get(key); string(got) != want {
				t.Fatalf("%q is %q, want %q", key, got, want)
			}
		}
		for _, prefix := range []string{"", keys.Draw(t, "prefix")} {
			want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(k string) bool { return !strings.HasPrefix(k, prefix) })
			if got := keysOf(&tab, prefix); !slices.Equal(got, want) {
				t.Fatalf("with the prefix %q got %q, want %q", prefix, got, want)
			}
		}
	})
}
