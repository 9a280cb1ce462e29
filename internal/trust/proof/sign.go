package proof

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/skill"
)

// timeLayout is what JavaScript's toISOString writes.
const timeLayout = "2006-01-02T15:04:05.000Z"

// Signer signs documents for one origin. It is safe for concurrent use.
type Signer struct {
	origin string
	fayID  string
	key    Key
	jws    jose.Signer
}

// NewSigner returns a Signer that speaks for the origin of publicURL.
func NewSigner(key ed25519.PrivateKey, publicURL string) (*Signer, error) {
	if len(key) != ed25519.PrivateKeySize {
		return nil, fmt.Errorf("signing key has %d bytes; an Ed25519 key has %d", len(key), ed25519.PrivateKeySize)
	}
	origin, err := Origin(publicURL)
	if err != nil {
		return nil, fmt.Errorf("public URL: %w", err)
	}
	public := key.Public().(ed25519.PublicKey)
	fayID := "org_" + fingerprint([]byte(origin)) // so that one key document can list the keys of several nodes
	kid := fayID + "#" + fingerprint(public)
	jws, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: jose.JSONWebKey{Key: key, KeyID: kid}}, nil)
	if err != nil {
		return nil, err
	}
	return &Signer{
		origin: origin,
		fayID:  fayID,
		key:    Key{ID: kid, Type: "OKP", Curve: "Ed25519", X: base64.RawURLEncoding.EncodeToString(public)},
		jws:    jws,
	}, nil
}

// fingerprint names b in characters that both a fay_id and a kid allow.
func fingerprint(b []byte) string {
	sum := sha256.Sum256(b)
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:15]))
}

// KeyDocument returns the document to serve at KeysPath.
func (s *Signer) KeyDocument(updated time.Time) *KeyDocument {
	return &KeyDocument{FayID: s.fayID, Origin: s.origin, Keys: []Key{s.key}, UpdatedAt: updated.UTC().Truncate(time.Second)}
}

// Sign returns a valid edition 1.0 descriptor or index as compact JSON with a
// new proof, provider.fay_id and, if it had none, provider.url. It does not
// validate the rest again. The same arguments give the same bytes.
func (s *Signer) Sign(document []byte, issued, expires time.Time) ([]byte, error) {
	proof := skill.Proof{
		Alg:       string(jose.EdDSA),
		KeyID:     s.key.ID,
		IssuedAt:  issued.UTC().Format(timeLayout),
		ExpiresAt: expires.UTC().Format(timeLayout),
	}
	if _, _, err := lifetime(&proof); err != nil {
		return nil, err
	}
	doc, err := parseSubject(document)
	if err != nil {
		return nil, err
	}
	if err := s.setProvider(doc); err != nil {
		return nil, err
	}
	payload, err := doc.payload()
	if err != nil {
		return nil, err
	}
	signature, err := s.jws.Sign(payload)
	if err != nil {
		return nil, err
	}
	if proof.JWS, err = signature.DetachedCompactSerialize(); err != nil {
		return nil, err
	}
	if doc.members["proof"], err = json.Marshal(proof); err != nil {
		return nil, err
	}
	// Not the canonical form, which would round integers above 2^53.
	return json.Marshal(doc.members, json.Deterministic(true))
}

// setProvider makes the signer the document's provider, if it can be.
func (s *Signer) setProvider(doc *subject) error {
	if doc.Protocol.Edition() != skill.SignedEdition {
		return fmt.Errorf("/protocol/version: proofs belong to edition 1.0, and this document says %.40q", doc.Protocol.Version)
	}
	if id := doc.Provider.FayID; id != "" && id != s.fayID {
		return fmt.Errorf("/provider/fay_id: %.200q is not the id of %s; remove it, or write %q", id, s.origin, s.fayID)
	}
	if doc.Provider.URL == "" {
		doc.Provider.URL = s.origin
	}
	if err := doc.checkURLs(s.origin); err != nil { // consumers would take a proof on it for forgery
		return fmt.Errorf("a signed document's URLs must share the public URL's origin: %w", err)
	}
	doc.Provider.FayID = s.fayID
	var err error
	doc.members["provider"], err = json.Marshal(doc.Provider) // the edition allows no other members
	return err
}
