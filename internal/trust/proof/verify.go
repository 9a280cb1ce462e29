package proof

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/skill"
)

var detachedJWS = regexp.MustCompile(`^([A-Za-z0-9_-]+)\.\.[A-Za-z0-9_-]+$`)

// Verify checks a descriptor or an index against edition 1.0, then its proof
// as of the time at, and stops at the first failure. keys is nil if the
// provider has none. fetchedFrom is the origin that served the document, or
// empty for a file.
func Verify(document []byte, keys *KeyDocument, fetchedFrom string, at time.Time) Result {
	_, err := skill.ParseIn(skill.SignedEdition, document)
	if errors.Is(err, skill.ErrVersionIncompatible) {
		return failed(VersionIncompatible, "%v", err)
	}
	if err != nil {
		return failed(ValidationError, "%v", err)
	}
	doc, err := parseSubject(document)
	if err != nil {
		return failed(ValidationError, "%v", err)
	}
	return doc.verify(keys, fetchedFrom, at)
}

// verify follows the protocol's steps in order.
func (s *subject) verify(keys *KeyDocument, fetchedFrom string, at time.Time) Result {
	proof, fayID := s.Proof, s.Provider.FayID
	if proof == nil {
		return failed(MissingProof, "the document is not signed")
	}
	if fayID == "" {
		return failed(MissingProviderFayID, "/provider/fay_id is missing")
	}
	if err := checkFayID(fayID); err != nil {
		return failed(InvalidProviderFayID, "/provider/fay_id: %v", err)
	}
	if !kidBelongsTo(proof.KeyID, fayID) {
		return failed(KIDProviderMismatch, "/proof/kid: %.200q is not a key id of %.200q", proof.KeyID, fayID)
	}

	issued, expires, err := lifetime(proof)
	switch {
	case err != nil:
		return failed(InvalidTimestamps, "%v", err)
	case at.Before(issued):
		return failed(NotYetValid, "the proof is valid from %s", proof.IssuedAt)
	case !at.Before(expires):
		return failed(Expired, "the proof expired at %s", proof.ExpiresAt)
	}

	if keys == nil {
		return failed(MissingFayIDDocument, "there is no key document for %.200q", fayID)
	}
	if keys.FayID != fayID {
		return failed(FayIDSubjectMismatch, "the key document is for %.200q, not %.200q", keys.FayID, fayID)
	}
	if err := s.checkOrigins(keys, fetchedFrom); err != nil {
		return failed(OriginMismatch, "%v", err)
	}

	i := slices.IndexFunc(keys.Keys, func(k Key) bool { return k.ID == proof.KeyID })
	switch {
	case i < 0:
		return failed(KeyNotFound, "the key document does not list %.200q", proof.KeyID)
	case keys.Keys[i].Revoked:
		return failed(KeyRevoked, "key %.200q is revoked", proof.KeyID)
	case keys.Keys[i].expired(at):
		return failed(KeyExpired, "key %.200q expired at %s", proof.KeyID, keys.Keys[i].ExpiresAt.Format(time.RFC3339))
	}
	return s.verifyJWS(keys.Keys[i])
}

func lifetime(proof *skill.Proof) (issued, expires time.Time, err error) {
	if issued, err = parseTime("issued_at", proof.IssuedAt); err != nil {
		return issued, expires, err
	}
	if expires, err = parseTime("expires_at", proof.ExpiresAt); err == nil && !issued.Before(expires) {
		err = fmt.Errorf("/proof: issued_at %s is not before expires_at %s", proof.IssuedAt, proof.ExpiresAt)
	}
	return issued, expires, err
}

func parseTime(member, text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil || !strings.HasSuffix(text, "Z") {
		return t, fmt.Errorf("/proof/%s: %.60q is not a UTC time such as 2026-01-31T12:00:00Z", member, text)
	}
	return t, nil
}

func (s *subject) checkOrigins(keys *KeyDocument, fetchedFrom string) error {
	origin, err := Origin(keys.Origin)
	if err != nil {
		return fmt.Errorf("the key document's origin: %w", err)
	}
	if fetchedFrom != "" && onOrigin(origin, fetchedFrom) != nil {
		return fmt.Errorf("the document came from %s, but the keys are for %s", fetchedFrom, origin)
	}
	if s.Provider.URL == "" {
		return fmt.Errorf("/provider/url is missing; it must be on %s", origin)
	}
	return s.checkURLs(origin)
}

func (s *subject) verifyJWS(key Key) Result {
	parts := detachedJWS.FindStringSubmatch(s.Proof.JWS)
	if parts == nil {
		return failed(MalformedJWS, "/proof/jws is not of the form header..signature")
	}
	if !validHeader(parts[1], key.ID) || s.Proof.Alg != string(jose.EdDSA) {
		return failed(InvalidJWSHeader, "the proof and its protected header must both name EdDSA and %.200q, with no extensions", key.ID)
	}
	payload, err := s.payload()
	if err != nil {
		return failed(ValidationError, "%v", err)
	}
	jws, err := jose.ParseDetached(s.Proof.JWS, payload, []jose.SignatureAlgorithm{jose.EdDSA})
	if err != nil {
		return failed(MalformedJWS, "/proof/jws: %.200q", err)
	}
	public, ok := key.raw()
	if !ok || jws.DetachedVerify(payload, ed25519.PublicKey(public[:])) != nil {
		return failed(InvalidJWSSignature, "the document is not what key %.200q signed", key.ID)
	}
	return Result{Verified: true}
}

// validHeader refuses crit and b64 because they change what a signature covers.
func validHeader(encoded, kid string) bool {
	var header map[string]any
	text, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || json.Unmarshal(text, &header) != nil {
		return false
	}
	return header["alg"] == string(jose.EdDSA) && header["kid"] == kid && header["crit"] == nil && header["b64"] == nil
}
