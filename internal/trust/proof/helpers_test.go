package proof

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

const home = "https://skills.test"

var (
	issued  = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	during  = issued.Add(time.Hour)
	expires = issued.Add(12 * time.Hour)
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func testKey(seed byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
}

func testSigner(origin string) *Signer { return must(NewSigner(testKey(1), origin)) }

func sign(origin, document string) string {
	return string(must(testSigner(origin).Sign([]byte(document), issued, expires)))
}

func keysOf(origin string) string {
	return string(must(json.Marshal(testSigner(origin).KeyDocument(issued))))
}

// descriptor returns an unsigned descriptor with one input, whose default is the given JSON.
func descriptor(origin, id, value string) string {
	return fmt.Sprintf(`{"protocol": {"version": "1.0"}, "id": %q, "name": "Tides", "version": "1.0.0",
		"capability_type": "api", "description": "Tide tables", "provider": {"name": "Harbour"},
		"endpoint": {"url": "%[2]s/call", "method": "POST", "status_url": "%[2]s/status/{execution_id}"},
		"inputs": [{"name": "port", "type": "object", "description": "Where", "required": false, "default": %[3]s}],
		"output": {"content_type": "application/json"}, "auth": {"type": "none"}, "access": "public"}`, id, origin, value)
}

// index returns an unsigned index. A skill whose id is "restricted" has that access.
func index(origin string, ids ...string) string {
	var entries []string
	for _, id := range ids {
		access := "public"
		if id == "restricted" {
			access = id
		}
		entries = append(entries, fmt.Sprintf(`{"id": %[1]q, "name": "Tides", "capability_type": "api", "description": "潮汐 <&>",
			"descriptor_url": "%[2]s/skills/%[1]s", "access": %[3]q, "version": "1.0.0"}`, id, origin, access))
	}
	return `{"protocol": {"version": "1.0"}, "provider": {"name": "Harbour"}, "skills": [` + strings.Join(entries, ",") + `]}`
}

// replace changes the first occurrence of old, which must be there.
func replace(t testing.TB, text, old, with string) string {
	t.Helper()
	if !strings.Contains(text, old) {
		t.Fatalf("no %s in %s", old, text)
	}
	return strings.Replace(text, old, with, 1)
}

func wantReason(t testing.TB, got Result, want Reason) {
	t.Helper()
	if got.Reason != want || got.Verified != (want == "") {
		t.Errorf("got %+v, want reason %q", got, want)
	}
}

func wantError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}
