package skill

import (
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

func sampleEntry() Entry {
	return Entry{"com.example.a-v1", "A", API, strings.Repeat("Does things. ", 10), "https://example.com/a.json", Public, "1.0.0"}
}

func TestValidateEntryAgreesWithTheSchema(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		for _, value := range []string{
			rapid.String().Draw(t, "any"),
			rapid.StringMatching(`(https?|ftp)://[a-z ]{0,3}|[01]{1,2}\.1\.2(-0?1)?|\.{0,3}`).Draw(t, "near"),
			rapid.SampledFrom([]string{"", "task", "Task", "private", "restricted", strings.Repeat("é", MaxIDLength+1)}).Draw(t, "word"),
		} {
			e := sampleEntry()
			for _, field := range []*string{&e.ID, &e.Name, (*string)(&e.CapabilityType), &e.Description, &e.DescriptorURL, (*string)(&e.Access), &e.Version} {
				*field = value
				if err, faults := ValidateEntry(e, nil), entryFaults(e); (err == nil) != (len(faults) == 0) {
					t.Fatalf("%+v: ValidateEntry says %v, the schema %v", e, err, faults)
				}
				e = sampleEntry()
			}
		}
	})
}

func TestValidateEntryCountsTags(t *testing.T) {
	e := sampleEntry()
	fits := strings.Repeat("x", MaxEntrySize-entrySize(e, []string{""}))
	if err := ValidateEntry(e, []string{fits}); err != nil {
		t.Error(err)
	}
	for _, tags := range [][]string{{fits + "x"}, make([]string, MaxEntrySize)} {
		if err := ValidateEntry(e, tags); !errors.Is(err, ErrTooLarge) {
			t.Errorf("got %v, want ErrTooLarge", err)
		}
	}
	if ValidateEntry(e, []string{"\xff"}) == nil {
		t.Error("accepted a tag that is not UTF-8")
	}
}

func TestValidateID(t *testing.T) {
	for id, valid := range map[string]bool{"a/b": true, "...": true, "": false, ".": false, "a\n": false, "\u0085": false, "\xff": false} {
		if err := ValidateID(id); (err == nil) != valid {
			t.Errorf("%q: got %v", id, err)
		}
	}
}

func TestEnumsNameTheValidValues(t *testing.T) {
	if got, err := ParseType("task"); got != Task || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := ParseType("API"); err == nil || !strings.Contains(err.Error(), `"API": use plugin, api, knowledge or task`) {
		t.Errorf("got %v", err)
	}
	if Private.Listed(false) || Access("").Listed(false) || !Restricted.Listed(false) || !Private.Listed(true) {
		t.Error("Listed departs from the protocol's table")
	}
}

func BenchmarkValidateEntry(b *testing.B) {
	e, tags := sampleEntry(), []string{"one", "two"}
	b.Run("baseline: schema", func(b *testing.B) {
		for b.Loop() {
			entryFaults(e)
		}
	})
	b.Run("direct", func(b *testing.B) {
		for b.Loop() {
			if err := ValidateEntry(e, tags); err != nil {
				b.Fatal(err)
			}
		}
	})
}
