package proof

import (
	"bytes"
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

// TestVerifyOrder breaks one thing after another, from the last check to the
// first, and repairs none, so each reason must win over all that follow it.
func TestVerifyOrder(t *testing.T) {
	document := sign(home, descriptor(home, "tides", "{}"))
	signer := testSigner(home)
	keys, at, from := signer.KeyDocument(issued), during, home
	edit := func(old, with string) func() { return func() { document = replace(t, document, old, with) } }
	header, _, _ := strings.Cut(must(parseSubject([]byte(document))).Proof.JWS, ".")
	for _, step := range []struct {
		want   Reason
		damage func()
	}{
		{"", func() { at = issued }},
		{InvalidJWSSignature, edit("Tide tables", "Time tables")},
		{InvalidJWSHeader, edit(header, base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)))},
		{MalformedJWS, edit("..", ".e30.")},
		{KeyExpired, func() { keys.Keys[0].ExpiresAt = new(at) }},
		{KeyRevoked, func() { keys.Keys[0].Revoked = true }},
		{KeyNotFound, func() { keys.Keys = nil }},
		{OriginMismatch, func() { from = "https://relay.test" }},
		{FayIDSubjectMismatch, func() { keys.FayID = "org_other" }},
		{MissingFayIDDocument, func() { keys = nil }},
		{Expired, func() { at = expires }},
		{NotYetValid, func() { at = issued.Add(-time.Millisecond) }},
		{InvalidTimestamps, edit("T12:00:00.000Z", "T00:00:00.000Z")},
		{InvalidTimestamps, edit("2026-03-01T00:00:00.000Z", "yesterday")},
		{KIDProviderMismatch, edit(signer.fayID+"#", signer.fayID+"x#")},
		{InvalidProviderFayID, edit(`"`+signer.fayID+`"`, `"Harbour Ltd"`)},
		{MissingProviderFayID, edit(`,"fay_id":"Harbour Ltd"`, "")},
		{MissingProof, func() { document = descriptor(home, "tides", "{}") }},
		{ValidationError, edit(`"api"`, `"magic"`)},
		{VersionIncompatible, edit(`"1.0"`, `"2.0"`)},
	} {
		step.damage()
		wantReason(t, Verify([]byte(document), keys, from, at), step.want)
	}
}

func TestVerifyWantsOneOrigin(t *testing.T) {
	keys := testSigner(home).KeyDocument(issued)
	signed := sign(home, descriptor(home, "tides", "{}"))
	for _, document := range []string{
		replace(t, signed, home+"/call", home+".evil.test/call"),
		replace(t, signed, home+"/call", home+":8443/call"),
		replace(t, signed, home+"/status", "http://skills.test/status"),
		replace(t, signed, `"url":"`+home+`"`, `"url":"https://other.test"`),
		replace(t, signed, `"url":"`+home+`",`, ""),
		replace(t, sign(home, index(home, "a", "b")), home+"/skills/b", "https://other.test/skills/b"),
	} {
		wantReason(t, Verify([]byte(document), keys, "", during), OriginMismatch)
	}
	keys.Origin = "https://other.test"
	wantReason(t, Verify([]byte(signed), keys, "", during), OriginMismatch)
}

func TestHeaderIsExact(t *testing.T) {
	for header, want := range map[string]bool{
		`{"kid":"k","alg":"EdDSA"}`:              true,
		`{"alg":"HS256","kid":"k"}`:              false,
		`{"alg":"EdDSA","kid":"other"}`:          false,
		`{"alg":"EdDSA","kid":["k"]}`:            false,
		`{"alg":"EdDSA","kid":"k","b64":false}`:  false,
		`{"alg":"EdDSA","kid":"k","crit":["x"]}`: false,
		`{"alg":"none","alg":"EdDSA","kid":"k"}`: false,
	} {
		if got := validHeader(base64.RawURLEncoding.EncodeToString([]byte(header)), "k"); got != want {
			t.Errorf("validHeader(%s) = %v", header, got)
		}
	}
}

func TestVerifiedResultHasNoReason(t *testing.T) {
	got := must(json.Marshal(Report{Result: Result{Verified: true}}))
	if string(got) != `{"verified":true,"documents":[]}` {
		t.Errorf("got %s", got)
	}
}

// FuzzVerify checks that nothing verifies but what was signed.
func FuzzVerify(f *testing.F) {
	keys := testSigner(home).KeyDocument(issued)
	var payloads [][]byte
	for _, document := range awkwardDocuments() {
		signed := []byte(sign(home, string(document)))
		f.Add(signed)
		payloads = append(payloads, must(must(parseSubject(signed)).payload()))
	}
	f.Fuzz(func(t *testing.T, document []byte) {
		if !Verify(document, keys, home, during).Verified {
			return
		}
		payload := must(must(parseSubject(document)).payload())
		for _, signed := range payloads {
			if bytes.Equal(payload, signed) {
				return
			}
		}
		t.Errorf("verified a document that was never signed: %s", document)
	})
}
