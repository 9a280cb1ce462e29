package proof

import (
	"crypto/ed25519"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

func TestParseKeyDocumentNamesTheFault(t *testing.T) {
	for _, c := range [][3]string{
		{`"fay_id":"org_`, `"fay_id":"ORG_`, "/fay_id"},
		{home, "skills.test", "/origin"},
		{"#", "x#", "/keys/0/kid"},
		{"Ed25519", "X25519", "X25519"},
		{`"x":"`, `"x":"AAAA`, "/keys/0/x"},
		{`"kty"`, `"Revoked":true,"kty"`, "Revoked"},
		{`"kty"`, `"revoked":true,"revoked":false,"kty"`, "revoked"},
		{`"kty"`, `"expires_at":"soon","kty"`, "expires_at"},
		{"{", "{" + strings.Repeat(" ", MaxKeysSize), "64 KiB"},
	} {
		_, err := ParseKeyDocument([]byte(replace(t, keysOf(home), c[0], c[1])))
		wantError(t, err, c[2])
	}
}

func TestListsGoesByTheStrictestListing(t *testing.T) {
	public := testKey(1).Public().(ed25519.PublicKey)
	d := must(ParseKeyDocument([]byte("\ufeff" + keysOf(home))))
	if !d.Lists(public, expires) || d.Lists(testKey(2).Public().(ed25519.PublicKey), during) || d.Lists(nil, during) {
		t.Error("want its own key listed, and no other")
	}
	d.Keys = append(d.Keys, d.Keys[0])
	d.Keys[0].ExpiresAt = new(expires)
	if !d.Lists(public, during) || d.Lists(public, expires) {
		t.Error("want the key listed until it expires")
	}
	d.Keys[0].Revoked = true
	if d.Lists(public, during) {
		t.Error("a revoked key is listed")
	}
}

func FuzzParseKeyDocument(f *testing.F) {
	f.Add([]byte(keysOf(home)))
	f.Add([]byte(replace(f, keysOf(home), `"kty"`, `"revoked":false,"expires_at":"2030-01-01T00:00:00Z","kty"`)))
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := ParseKeyDocument(data)
		if err != nil {
			return
		}
		again, err := ParseKeyDocument(must(json.Marshal(d)))
		if err != nil || len(again.InForce(during)) != len(d.InForce(during)) {
			t.Errorf("%s does not survive a round trip: %v", data, err)
		}
	})
}
