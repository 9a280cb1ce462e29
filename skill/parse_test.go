package skill

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"

	utf "golang.org/x/text/encoding/unicode"
)

func TestParseAccepts(t *testing.T) {
	for name, text := range map[string]string{
		"signed edition":              signedWith(`"access"`, `"execution_mode": "automated", "access"`),
		"later minor":                 descriptorWith(`"1.0.0"`, `"1.7.2"`),
		"empty description":           descriptorWith(`Translates <text> & more.`, ``),
		"unknown members":             withMember(`"price": 1e999, "documentationUrl": 1, "skills": []`),
		"later members, other use":    withMember(`"proof": "yes", "execution_mode": {"async": true}`),
		"id with a slash":             descriptorWith(`com.example.translate-v1`, `example/translate`),
		"longest id":                  descriptorWith(`com.example.translate-v1`, strings.Repeat("é", MaxIDLength)),
		"templates":                   descriptorWith(`api.example.com/translate`, `{region}.example.com:{port}/{path}`),
		"another scheme":              descriptorWith(`https://api.example.com/translate`, `grpc://example.com:443`),
		"pre-release":                 descriptorWith(`1.2.0`, `1.2.0-rc.1+build.5`),
		"date alone and local time":   withMember(`"created_at": "2026-01-15", "updated_at": "2026-01-15T08:00:00.123456"`),
		"time zones":                  withMember(`"created_at": "2026-01-15T08:00+0100", "updated_at": "20260115T080000Z"`),
		"deepest":                     withMember(`"x": ` + nested(MaxDepth-1)),
		"large only for its blanks":   sampleDescriptor + strings.Repeat(" ", MaxDescriptorSize),
		"index":                       sampleIndex,
		"index with an id of its own": edit(sampleIndex, `"provider"`, `"id": 7, "provider"`),
		"empty index":                 `{"protocol": {"version": "1.0"}, "provider": {"name": "x"}, "skills": []}`,
	} {
		if _, err := Parse([]byte(text)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestParseRefuses(t *testing.T) {
	for _, c := range []struct{ text, path, says string }{
		{descriptorWith(`"api"`, `"API"`), "/capability_type", `"API" is not valid; use plugin, api, knowledge or task`},
		{descriptorWith(`"access": "public",`, ``), "/access", "missing; add it: public, restricted or private"},
		{descriptorWith(`"1.2.0"`, `"v1.2"`), "/version", "SemVer"},
		{descriptorWith(`"1.0.0"`, `1.0`), "/protocol/version", "in double quotes"},
		{descriptorWith(`"1.0.0"`, `"1.01"`), "/protocol/version", "no leading zeros"},
		{descriptorWith(`5000`, `"5000"`), "/endpoint/timeout_ms", "without quotes"},
		{descriptorWith(`5000`, `1e999`), "/endpoint/timeout_ms", "2^53"},
		{descriptorWith(`"number"`, `"float"`), "/inputs/1/type", "integer"},
		{descriptorWith(`["language"]`, `null`), "/tags", "leave the member out"},
		{descriptorWith(`["language"]`, `["a", 2]`), "/tags/1", "a string"},
		{descriptorWith(`https://api.example.com`, ``), "/endpoint/url", "absolute"},
		{descriptorWith(`https://api.example.com`, `localhost:8080`), "/endpoint/url", "absolute"},
		{descriptorWith(`"method"`, `"status_url": "https://example.com/{id}", "method"`), "/endpoint/status_url", "{execution_id}"},
		{descriptorWith(`"none"`, `"oauth2"`), "/auth/oauth2", "authorization_url, token_url, scopes"},
		{descriptorWith(`"none"`, `"custom"`), "/auth/custom", "instructions, parameters"},
		{descriptorWith(`"none"`, `"oauth2", "oauth2": {"authorization_url": "a:b", "token_url": "a:b", "scopes": {"a/b": 1}}`), "/auth/oauth2/scopes/a~1b", "a string"},
		{withMember(`"created_at": "2026-02-30"`), "/created_at", "ISO 8601"},
		{descriptorWith(`com.example.translate-v1`, `..`), "/id", "other than"},
		{descriptorWith(`com.example.translate-v1`, `a\u001b[2J`), "/id", `"a\x1b[2J"`},
		{descriptorWith(`com.example.translate-v1`, strings.Repeat("x", MaxIDLength+1)), "/id", "256"},
		{withMember(`"Access": "private"`), "/Access", `remove it and keep "access"`},
		{withMember(`"acce\u0073s": "private"`), "/access", "repeated"},
		{descriptorWith(`"tags"`, `"Tags"`), "/Tags", "case-exact"},
		{withMember(`"x": ` + nested(MaxDepth)), "/x" + strings.Repeat("/0", MaxDepth-1), "64 deep"},
		{signedWith(`"method"`, `"region": "eu", "method"`), "/endpoint/region", "edition 1.0 has no member"},
		{signedWith(`Translates <text> & more.`, ``), "/description", "not empty"},
		{signedWith(`"access"`, `"execution_mode": "later", "access"`), "/execution_mode", "human_in_the_loop"},
		{edit(sampleIndex, `"id": "b"`, `"id": "a"`), "/skills", `/skills/1 repeats the id "a" of /skills/0`},
		{edit(sampleIndex, `https://example.com/b`, `javascript:alert(1)`), "/skills/1/descriptor_url", "http or https"},
		{edit(sampleIndex, `"skills": [`, `"skills": [7,`), "/skills/0", "an object with id"},
		{"[" + sampleDescriptor + "]", "", "an array"},
		{" \n", "", "empty"},
	} {
		_, err := Parse([]byte(c.text))
		if err == nil {
			t.Errorf("%s: accepted, want %q", c.path, c.says)
		} else if f := faultsOf(t, err); len(f) != 1 || f[0].Path != c.path || !strings.Contains(f[0].Message, c.says) {
			t.Errorf("got %q\nwant one fault at %q that says %q", f, c.path, c.says)
		}
	}
}

func TestAMisspelledMemberIsNamedBesideTheMissingOne(t *testing.T) {
	for _, name := range []string{"Capability_Type", "capabilityType"} {
		_, err := Parse([]byte(descriptorWith("capability_type", name)))
		f := faultsOf(t, err)
		if len(f) != 2 || f[0].Path != "/"+name || !strings.Contains(f[0].Message, `rename it to "capability_type"`) || f[1].Path != "/capability_type" {
			t.Errorf("got %q", f)
		}
	}
}

func TestSyntaxErrorsNameThePlaceAndTheCause(t *testing.T) {
	for text, says := range map[string]string{
		"{\n  \"é\": [1,\n],\n}":      "a trailing comma",
		"{\"a\": 1,\r\n}":             "a trailing comma",
		"{\r\n  // why\r\n}":          "line 2, column 3: JSON has no comments",
		"{} # done":                   "no comments",
		`{"é": “x”}`:                  "line 1, column 7: smart quotes",
		`{'a': 1}`:                    "single quotes",
		`{a: 1}`:                      "double quotes",
		`{"a": True}`:                 "lower case",
		`{"a": NaN}`:                  "finite",
		"{\"a\": 1\n\"b\": 2}":        "line 2, column 1: a comma is missing",
		"{\"a\": \"x\ny\"}":           "line break",
		`{"a": "C:\data"}`:            `backslash as \\`,
		`{"a": "\ud83d x"}`:           "half of a character",
		"{\"a\":\u00a01}":             "U+00A0",
		`{"a": [1`:                    "ends too soon",
		"{}\n{}":                      "line 2, column 1: more text",
		"{\n\"a\": \"caf\xe9\"}":      "line 2, column 10: this is not UTF-8",
		"\ufeff{\"a\": \"caf\xe9\"}":  "not UTF-8",
		"{\x00}\x00":                  "UTF-16",
		"<!doctype html>":             "HTML",
		"```json\n{}\n```":            "Markdown",
		"name: translate\nid: a.b.c":  "not JSON",
		"title: translate\nid: a.b.c": "not JSON",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: got %v, want %q", text, err, says)
		}
	}
}

func TestEveryFaultIsReportedUpToABound(t *testing.T) {
	_, err := Parse([]byte(descriptorWith(`"POST"`, `"PATCH"`, `"public"`, `"open"`, `"required": true`, `"required": "yes"`)))
	var paths []string
	for _, f := range faultsOf(t, err) {
		paths = append(paths, f.Path)
	}
	if want := []string{"/inputs/0/required", "/access", "/endpoint/method"}; !slices.Equal(paths, want) {
		t.Errorf("faults at %q, want %q", paths, want)
	}

	_, err = Parse([]byte(edit(sampleIndex, `"skills": [`, `"skills": [`+strings.Repeat("{},", 100_000))))
	if f := faultsOf(t, err); len(f) != maxFaults+1 || !strings.Contains(f[maxFaults].Message, "stopped") {
		t.Errorf("%d faults, ending in %q", len(f), f[len(f)-1])
	}

	long := strings.Repeat("x", 100_000)
	_, err = Parse([]byte(signedWith(`"public"`, `"`+long+`", "`+long+`": 1`)))
	if report := fmt.Sprintf("%#v", faultsOf(t, err)); len(report) > 2000 {
		t.Errorf("the report takes %d bytes", len(report))
	}
}

func TestCausesAreToldApart(t *testing.T) {
	for _, c := range []struct {
		text  string
		cause error
		says  string
	}{
		{`{"protocol": {"version": "2.0.0"}, "all": "different"}`, ErrVersionIncompatible, `"2.0.0"`},
		{edit(sampleIndex, `"1.0.0"`, `"10.1"`), ErrVersionIncompatible, `"10.1"`},
		{withMember(`"x": "` + strings.Repeat("x", MaxDescriptorSize) + `"`), ErrTooLarge, "1 MiB"},
		{descriptorWith(`language`, strings.Repeat("x", MaxEntrySize)), ErrTooLarge, "32 KiB"},
		{edit(sampleIndex, `Second.`, strings.Repeat("x", MaxEntrySize)), ErrTooLarge, "/skills/1"},
		{strings.Repeat(" ", MaxFileSize+1), ErrTooLarge, "64 MiB"},
	} {
		if _, err := Parse([]byte(c.text)); !errors.Is(err, c.cause) || !strings.Contains(faultsOf(t, err)[0].String(), c.says) {
			t.Errorf("got %v, want %v naming %s", err, c.cause, c.says)
		}
	}
}

func TestTheOtherKindOfDocumentIsNamed(t *testing.T) {
	if _, err := ParseDescriptor([]byte(sampleIndex)); !strings.Contains(faultsOf(t, err)[0].Message, "this is a Skill Index") {
		t.Error(err)
	}
	if _, err := ParseIndex([]byte(sampleDescriptor)); !strings.Contains(faultsOf(t, err)[0].Message, "this is a Skill Descriptor") {
		t.Error(err)
	}
}

func TestHowAFileWasSavedMakesNoDifference(t *testing.T) {
	utf16 := func(order utf.Endianness) string {
		text, err := utf.UTF16(order, utf.UseBOM).NewEncoder().String(sampleDescriptor)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	want := mustParse(t, sampleDescriptor).JSON()
	for name, text := range map[string]string{
		"BOM":      "\ufeff" + sampleDescriptor,
		"CRLF":     strings.ReplaceAll(sampleDescriptor, "\n", "\r\n"),
		"UTF-16LE": utf16(utf.LittleEndian),
		"UTF-16BE": utf16(utf.BigEndian),
		"escapes":  descriptorWith("Ü", `\u00dc`, "🌍", `\ud83c\udf0d`, "<", `\u003c`),
	} {
		if got := mustParse(t, text).JSON(); !bytes.Equal(got, want) {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestFieldsFromWiderSpellings(t *testing.T) {
	d := mustParse(t, descriptorWith(`5000`, `3e4`, `"access"`, `"proof": {"type": "other"}, "access"`))
	if d.Endpoint.TimeoutMS != 30000 || d.Proof != nil || d.Access != Public || d.Inputs[1].Name != "formality" {
		t.Errorf("got %+v", d)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{sampleDescriptor, sampleIndex, signedWith(), withMember(`"proof": [1e999]`), "\xff\xfe{\x00", `{"a":1,}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		doc, err := Parse(data)
		if err != nil {
			if len(faultsOf(t, err)) > maxFaults+1 || strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Fatalf("not fit to print: %q", err)
			}
			return
		}
		if d, ok := doc.(*Descriptor); ok {
			if err := ValidateEntry(d.Entry(), d.Tags); err != nil {
				t.Fatal(err)
			}
			d.Version = "9.9.9"
			if again := mustParse(t, string(d.JSON())); again.Entry() != d.Entry() {
				t.Fatalf("edited to %+v, but read back %+v", d.Entry(), again.Entry())
			}
		}
	})
}

func BenchmarkParseDescriptor(b *testing.B) {
	data := []byte(sampleDescriptor)
	b.Run("baseline: decode unchecked", func(b *testing.B) {
		for b.Loop() {
			if _, err := decodeDescriptor(data); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("parse", func(b *testing.B) {
		for b.Loop() {
			if _, err := ParseDescriptor(data); err != nil {
				b.Fatal(err)
			}
		}
	})
}
