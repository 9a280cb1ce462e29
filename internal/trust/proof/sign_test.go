package proof

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func TestSignIsCompactRepeatableAndLossless(t *testing.T) {
	document := descriptor("HTTPS://Skills.Test:443", "tides", `{"n": 9007199254740993}`)
	signed := sign(home+"/base/", document)
	wantReason(t, Verify([]byte(signed), must(ParseKeyDocument([]byte(keysOf(home)))), home, during), "")
	if again := sign(home, signed); again != signed || sign(home, "\ufeff"+document) != signed {
		t.Errorf("signing again gave\n%s\nwant\n%s", again, signed)
	}
	compact := jsontext.Value(signed)
	if err := compact.Compact(); err != nil || string(compact) != signed || !strings.Contains(signed, "9007199254740993") {
		t.Errorf("not compact, or a number changed: %s", signed)
	}
}

func TestNodesOfOneOriginShareAKeyDocument(t *testing.T) {
	first, second := testSigner(home), must(NewSigner(testKey(2), home))
	signed := must(second.Sign([]byte(index(home, "a")), issued, expires))
	keys := first.KeyDocument(issued)
	wantReason(t, Verify(signed, keys, home, during), KeyNotFound)
	keys.Keys = append(keys.Keys, second.KeyDocument(issued).Keys...)
	wantReason(t, Verify(signed, keys, home, during), "")
	if first.fayID == testSigner("https://other.test").fayID {
		t.Error("two origins have one fay_id")
	}
}

func TestSignRefuses(t *testing.T) {
	const away = "https://away.test"
	good := descriptor(home, "tides", "{}")
	for _, c := range []struct {
		document, names string
		foreign         bool
	}{
		{replace(t, good, home+"/call", away+"/call"), away + "/call", true},
		{replace(t, good, home+"/status", away+"/status"), away + "/status", true},
		{replace(t, good, `"Harbour"`, `"Harbour", "url": "`+away+`"`), away, true},
		{index(away, "a"), away + "/skills/a", true},
		{replace(t, good, `"Harbour"`, `"Harbour", "fay_id": "org_other"`), "org_other", false},
		{replace(t, good, `"1.0"`, `"1.0.0"`), "/protocol/version", false},
		{descriptor(home, "tides", "1e999"), "1e999", false},
		{"null", "/protocol/version", false},
	} {
		_, err := testSigner(home).Sign([]byte(c.document), issued, expires)
		wantError(t, err, c.names)
		if strings.Contains(err.Error(), "must share the public URL's origin") != c.foreign {
			t.Errorf("%v: want a foreign URL blamed: %v", err, c.foreign)
		}
	}
	_, err := testSigner(home).Sign([]byte(good), expires, issued)
	wantError(t, err, "not before")
}
