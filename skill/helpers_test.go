package skill

import (
	"errors"
	"strings"
	"testing"
)

const sampleDescriptor = `{
  "protocol": {"version": "1.0.0"},
  "id": "com.example.translate-v1",
  "name": "Übersetzer 翻訳 🌍",
  "version": "1.2.0",
  "capability_type": "api",
  "description": "Translates <text> & more.",
  "provider": {"name": "Example", "url": "https://example.com"},
  "endpoint": {"url": "https://api.example.com/translate", "method": "POST", "timeout_ms": 5000},
  "inputs": [
    {"name": "text", "type": "string", "description": "What to translate.", "required": true},
    {"name": "formality", "type": "number", "description": "", "required": false, "default": 0.50}
  ],
  "output": {"content_type": "text/plain", "schema": {"type": "string", "maxLength": 1e4}},
  "auth": {"type": "none"},
  "access": "public",
  "tags": ["language"]
}`

const sampleIndex = `{
  "protocol": {"version": "1.0.0"},
  "provider": {"name": "Example"},
  "skills": [
    {"id": "a", "name": "A", "capability_type": "api", "description": "First.", "descriptor_url": "https://example.com/a", "access": "private", "version": "1.0.0"},
    {"id": "b", "name": "B", "capability_type": "task", "description": "Second.", "descriptor_url": "https://example.com/b", "access": "public", "version": "2.0.0"}
  ]
}`

// edit replaces the first of each old text with the new one that follows it.
func edit(text string, oldNew ...string) string {
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(text, oldNew[i]) {
			panic("the sample lacks " + oldNew[i])
		}
		text = strings.Replace(text, oldNew[i], oldNew[i+1], 1)
	}
	return text
}

func descriptorWith(oldNew ...string) string { return edit(sampleDescriptor, oldNew...) }

func signedWith(oldNew ...string) string { return edit(descriptorWith(`"1.0.0"`, `"1.0"`), oldNew...) }

// withMember adds members to the top level of the sample descriptor.
func withMember(members string) string { return descriptorWith(`"access"`, members+`, "access"`) }

func mustParse(t *testing.T, text string) *Descriptor {
	t.Helper()
	d, err := ParseDescriptor([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func faultsOf(t *testing.T, err error) []Fault {
	t.Helper()
	var invalid *ValidationError
	if !errors.As(err, &invalid) || len(invalid.Faults) == 0 {
		t.Fatalf("got %v, want a ValidationError with faults", err)
	}
	return invalid.Faults
}
