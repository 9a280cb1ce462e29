package terminal

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/rivo/uniseg"
	"pgregory.net/rapid"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

// dangerous is spelled out here, apart from the code under test.
func dangerous(r rune) bool {
	return r < 0x20 || r >= 0x7f && r <= 0x9f || r == 0x61c || r == 0x200e || r == 0x200f ||
		r >= 0x2028 && r <= 0x202e || r >= 0x2066 && r <= 0x2069
}

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		"plain, 翻訳, فارسی\u200c, \ufffd": "plain, 翻訳, فارسی\u200c, \ufffd",
		"\x1b[2J\r\n\x7f":                `\x1b[2J\r\n\x7f`,
		"\u009b31m \x9b31m":              `\u009b31m \x9b31m`,
		"gpj.\u202eexe\u2066":            `gpj.\u202eexe\u2066`,
	} {
		if got := Line(text); got != want {
			t.Errorf("Line(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestMessageIndentsLaterLines(t *testing.T) {
	if got, want := Message("one\nskillnode: two\r\n"), "one\n  skillnode: two\\r"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzEscaping(f *testing.F) {
	for _, seed := range []string{"", "é\u0085", "\x1b]0;x\a", "\xff\xc2", "\\\u202e\x7f\u061c\u2028\u200f", "👩\u200d🔬"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if line := Line(text); !utf8.ValidString(line) || strings.ContainsFunc(line, dangerous) {
			t.Errorf("Line(%q) = %q", text, line)
		}
		if !utf8.ValidString(text) {
			return
		}
		encoded, err := json.Marshal(text)
		if err != nil {
			t.Fatal(err)
		}
		var out bytes.Buffer
		if n, err := JSONWriter(&out).Write(encoded); n != len(encoded) || err != nil {
			t.Fatalf("wrote %d of %d: %v", n, len(encoded), err)
		}
		var back string
		if err := json.Unmarshal(out.Bytes(), &back); err != nil || back != text || bytes.ContainsFunc(out.Bytes(), dangerous) {
			t.Errorf("%q became %q: %v", text, out.Bytes(), err)
		}
	})
}

func render(t rapid.TB, table *Table, width int) string {
	var out strings.Builder
	if err := table.Print(&out, width); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTableLayout(t *testing.T) {
	table := NewTable(Column{Title: "ID"}, Column{Title: "UNUSED"}, Column{Title: "NAME", Min: 5}, Column{Title: "ABOUT", Min: 8})
	table.Add("a", "", "翻訳します", "two\nlines")
	table.Add("com.example.long", "", "Name", "\x1b[0m")
	for width, want := range map[int]string{
		0: `
ID                NAME        ABOUT
a                 翻訳します  two lines
com.example.long  Name        \x1b[0m
`,
		33: `
ID                NAME   ABOUT
a                 翻訳…  two lin…
com.example.long  Name   \x1b[0m
`,
		26: `
ID                NAME
a                 翻訳し…
com.example.long  Name
`,
		21: `
ID              NAME
a               翻訳…
com.example.long
                Name
`,
	} {
		if got := "\n" + render(t, table, width); got != want {
			t.Errorf("at width %d, got:%swant:%s", width, got, want)
		}
	}
}

func TestTableFitsAndKeepsIDs(t *testing.T) {
	prose := rapid.StringOfN(rapid.RuneFrom([]rune("ab 語é\n\x1b\u202e😀")), 0, 60, -1)
	testkit.Check(t, func(t *rapid.T) {
		width := rapid.IntRange(40, 160).Draw(t, "width")
		ids := rapid.SliceOfN(rapid.StringMatching(`[a-z語.]{1,100}`), 1, 5).Draw(t, "ids")
		table := NewTable(Column{Title: "ID"}, Column{Title: "ORIGIN"}, Column{Title: "NAME", Min: 10}, Column{Title: "ABOUT", Min: 10})
		for _, id := range ids {
			table.Add(id, "https://skills.test:8443", prose.Draw(t, "name"), prose.Draw(t, "about"))
		}
		out := render(t, table, width)
		for _, id := range ids {
			if !strings.Contains(out, "\n"+id) {
				t.Fatalf("%q is cut in:\n%s", id, out)
			}
		}
		for line := range strings.SplitSeq(out, "\n") {
			loneID := !strings.Contains(line, " ")
			if strings.ContainsFunc(line, dangerous) || uniseg.StringWidth(line) > width && !loneID {
				t.Fatalf("bad line %q in:\n%s", line, out)
			}
		}
	})
}
