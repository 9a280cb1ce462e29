package skill

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func wantEncoded(t *testing.T, doc Document, text string) {
	t.Helper()
	want := jsontext.Value(text)
	if err := want.Compact(); err != nil {
		t.Fatal(err)
	}
	if got, err := Encode(doc); err != nil || string(got) != string(want) {
		t.Errorf("got  %s, %v\nwant %s", got, err, want)
	}
}

func TestEncodeChangesOnlyWhatWasEdited(t *testing.T) {
	text := descriptorWith(
		`"access"`, `"price": 12345678901234567890.10, "access"`,
		`5000`, `5e3, "region": "eu"`,
		`"required": true`, `"required": true, "widget": "textarea"`,
		`0.50`, `0.50, "unit": "share"`,
	)
	d := mustParse(t, text)
	wantEncoded(t, d, text)

	d.Access = Private
	d.Endpoint.Method = "PUT"
	d.Provider.URL = ""
	d.Inputs = d.Inputs[1:]
	d.Inputs[0].Required = true
	d.Tags[0] = "words"
	d.CreatedAt = "2026-01-15"
	wantEncoded(t, d, edit(text,
		`"public"`, `"private"`,
		`"POST"`, `"PUT"`,
		`, "url": "https://example.com"`, ``,
		`{"name": "text", "type": "string", "description": "What to translate.", "required": true, "widget": "textarea"},`, ``,
		`false`, `true`,
		`["language"]`, `["words"], "created_at": "2026-01-15"`,
	))
	if !strings.Contains(string(d.JSON()), `"access":"private"`) {
		t.Errorf("JSON is stale: %s", d.JSON())
	}
}

func TestARemovedEntryTakesItsUnknownMembersAlong(t *testing.T) {
	x, err := ParseIndex([]byte(edit(sampleIndex, `"id": "a"`, `"note": "secret", "id": "a"`, `"id": "b"`, `"rank": 2, "id": "b"`)))
	if err != nil {
		t.Fatal(err)
	}
	x.Skills = x.Skills[1:]
	if got, err := Encode(x); err != nil || strings.Contains(string(got), "secret") || !strings.Contains(string(got), `[{"rank":2,"id":"b"`) {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestADescriptorBuiltInGoIsValid(t *testing.T) {
	d := &Descriptor{
		Protocol: Protocol{Version: string(BaseEdition)},
		ID:       "a", Version: "1.0.0", CapabilityType: Task, Access: Restricted,
		Endpoint: Endpoint{URL: "https://example.com", Method: "POST"},
		Auth:     Auth{Type: "none"},
	}
	if got := mustParse(t, string(d.JSON())); got.Entry() != d.Entry() {
		t.Errorf("got %+v", got.Entry())
	}
	d.Name = "\xff"
	for _, doc := range []Document{d, nil, (*Index)(nil)} {
		if got, err := Encode(doc); err == nil {
			t.Errorf("encoded %s", got)
		}
	}
}

func TestInSignedEdition(t *testing.T) {
	d := mustParse(t, descriptorWith(`"access"`, `"price": 1, "execution_mode": "async", "access"`, `"method"`, `"region": "eu", "method"`))
	signed, err := d.InSignedEdition()
	if err != nil {
		t.Fatal(err)
	}
	wantEncoded(t, signed, signedWith())
	if d.Protocol.Edition() != BaseEdition {
		t.Error("the original changed")
	}

	proven := signedWith(`"1.0"`, `"1.2"`, `"access"`, `"proof": {"jws": "a..b", "alg": "EdDSA", "kid": "k", "issued_at": "", "expires_at": ""}, "access"`)
	if signed, err = mustParse(t, proven).InSignedEdition(); err != nil {
		t.Fatal(err)
	}
	wantEncoded(t, signed, proven)

	d.Description = ""
	if _, err := d.InSignedEdition(); faultsOf(t, err)[0].Path != "/description" {
		t.Error(err)
	}
}
