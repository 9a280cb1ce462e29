package proof

import (
	"crypto/ed25519"
	"maps"
	"strings"
	"testing"
	"time"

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

func TestInForceGoesByTheStrictestListing(t *testing.T) {
	public := RawKey(testKey(1).Public().(ed25519.PublicKey))
	d := must(ParseKeyDocument([]byte("\ufeff" + keysOf(home))))
	if keys := d.InForce(expires); !maps.Equal(keys, map[RawKey]time.Time{public: {}}) {
		t.Errorf("want its own key and no other, got %v", keys)
	}
	d.Keys = append(d.Keys, d.Keys[0])
	d.Keys[0].ExpiresAt = new(expires)
	if !d.InForce(during)[public].Equal(expires) || len(d.InForce(expires)) > 0 {
		t.Error("want the key in force until it expires")
	}
	d.Keys[0].Revoked = true
	if len(d.InForce(during)) > 0 {
		t.Error("a revoked key is in force")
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
