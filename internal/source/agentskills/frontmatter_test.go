package agentskills

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestFrontMatterIsReadLeniently(t *testing.T) {
	const clean = "---\nname: tides\ndescription: Reads tides.\n---\n# Tides\n---\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	for want, texts := range map[string][]string{
		"tides|Reads tides.|||[]": {
			clean, "\ufeff" + clean, "\n\n" + clean, utf16, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
			"--- \nname: 'tides'\ndescription: >\n  Reads\n  tides.\n---",
			"---\nname: &n tides\ndescription: Reads tides.\nother: *n\nmetadata: 7\nallowed-tools: [a, b]\n...\n",
			"---\nname: tides\nargument-hint: [port] [day]\ndescription: |\n  Reads tides.\n---\n",
		},
		"|Use when: asked \"why\"|2||[]": {
			"---\ndescription: Use when: asked \"why\"\nversion: 2\n---\n",
			"---\ndescription: Use when:\n  asked \"why\"\nmetadata:\n  note: a: b\n  version: 2\n---\n",
		},
		"404|2026-02-06|1.10|Port office|[a b]": {
			"---\nname: 404\ndescription: 2026-02-06\nversion: 3\ntags: [a, b]\nmetadata:\n  version: 1.10\n  author: Port office\n---\n",
		},
	} {
		for _, text := range texts {
			f, err := parseFrontMatter([]byte(text))
			if got := fmt.Sprintf("%s|%s|%s|%s|%v", f.Name, f.Description, f.Version, f.Author, strings.Fields(strings.Join(f.Tags, " "))); err != nil || got != want {
				t.Errorf("%q: got %s, %v", text, got, err)
			}
		}
	}
}

func TestFrontMatterIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                         "no front matter",
		"# Tides\n---\ndescription: a\n---\n":      "no front matter",
		"---\ndescription: a\n":                    "does not end",
		"---\n---\n":                               "no description",
		"---\nname: a\ndescription:\n---\n":        "no description",
		"---\ndescription: [a, b]\n---\n":          "no description",
		"---\nname: a\ndescription: \"b\n---\n":    "not valid YAML (line 3",
		"---\nname: a\ndescription:\u00a0b\n---\n": "line 3 has a no-break space",
		"---\n- a\n---\n":                          "not valid YAML",
		"---\nname: a\nname: b\n---\n":             "already defined",
		"---\ndescription: caf\xe9\n---\n":         "save the file as UTF-8",
		"---\ndescription: " + strings.Repeat("a", maxFrontMatter) + "\n---\n": "over the limit",
	} {
		if _, err := parseFrontMatter([]byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.80q: got %v, want %q", text, err, want)
		}
	}
}

func TestWhatClientsReadOtherwiseIsReported(t *testing.T) {
	for _, test := range []struct{ text, description, warning string }{
		{"---\ndescription: Post to #kitchen daily\n---\n", "Post to", `cuts "#kitchen daily"`},
		{"---\ndescription: Post\n  to #kitchen\nname: a\n---\n", "Post to", `cuts "#kitchen"`},
		{"---\ndescription: Post to\n  #kitchen\nname: a\n---\n", "Post to", `cuts "#kitchen"`},
		{"---\ndescription: !important rule\n---\n", "rule", `cuts "!important"`},
		{"---\ndescription: &more rules\n---\n", "rules", `cuts "&more"`},
		{"---\ndescription: \"Post to #kitchen\" # why\n---\n", "Post to #kitchen", ""},
		{"\ufeff---\r\ndescription: Helps with C#\r\n# Why\r\nname: a\r\n---\r\n", "Helps with C#", ""},
		{"---\ndescription: Plan: mains\n---\n", "Plan: mains", "not strictly YAML"},
		{"---\ndescription:\n  Pairs with\n  tides: moon first\n---\n", "Pairs with tides: moon first", "not strictly YAML"},
		{"---\ndescription: \"Rota\" helper\n---\n", `"Rota" helper`, "not strictly YAML"},
		{"---\ndescription: a\nhint: [b] [c]\n---\n", "a", "not strictly YAML"},
		{"---\ndescription: a\nlicense: b\nlicense: c\n---\n", "", "already defined"},
		{"---\ndescription: a\nmetadata:\n  b: 1\n  b: 2\n---\n", "a", "not strictly YAML"},
		{"---\nname: 404\ndescription: a\n---\n", "a", "is a number"},
		{"\n---\ndescription: a\n---\n", "a", "a line of just ---"},
		{"--- \ndescription: a\n---\n", "a", "a line of just ---"},
		{"---\ndescription: a\n...\n", "a", "a line of just ---"},
	} {
		f, err := parseFrontMatter([]byte(test.text))
		said := fmt.Sprint(f.warnings, err)
		if f.Description != test.description || !strings.Contains(said, test.warning) || test.warning == "" && said != "[] <nil>" {
			t.Errorf("%q: got %q, %s", test.text, f.Description, said)
		}
	}
}
