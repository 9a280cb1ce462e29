package proof

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/skill"
)

const (
	// KeysPath is where an origin serves its KeyDocument.
	KeysPath = "/.well-known/fayid"
	// MaxKeysSize limits a key document, in bytes. It has room for about 400 keys.
	MaxKeysSize = 64 << 10
)

var (
	fayIDPattern    = regexp.MustCompile(`^((ifay|cofay)_[a-z2-7]+|org_[a-z0-9-]+)$`)
	fragmentPattern = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)
)

// KeyDocument lists the keys that speak for an origin.
type KeyDocument struct {
	FayID       string    `json:"fay_id"`
	Origin      string    `json:"origin"`
	Keys        []Key     `json:"keys"`
	UpdatedAt   time.Time `json:"updated_at"`
	AlsoKnownAs []string  `json:"also_known_as,omitempty"`
}

// Key is an Ed25519 public key in JWK form.
type Key struct {
	ID        string     `json:"kid"`
	Type      string     `json:"kty"`
	Curve     string     `json:"crv"`
	X         string     `json:"x"`
	Revoked   bool       `json:"revoked,omitzero"`
	ExpiresAt *time.Time `json:"expires_at,omitzero"`
}

// RawKey is an Ed25519 public key in a form that can index a map.
type RawKey [ed25519.PublicKeySize]byte

// ParseKeyDocument reads and checks a key document. Unknown members are
// refused, or a misspelt "revoked" would leave a key in force.
func ParseKeyDocument(data []byte) (*KeyDocument, error) {
	if len(data) > MaxKeysSize {
		return nil, fmt.Errorf("key document is past the limit of %d KiB", MaxKeysSize>>10)
	}
	var d KeyDocument
	text, err := skill.Text(data)
	if err == nil {
		err = json.Unmarshal(text, &d, json.RejectUnknownMembers(true))
	}
	if err == nil {
		err = d.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("invalid key document: %w", err)
	}
	return &d, nil
}

func (d *KeyDocument) validate() error {
	if err := checkFayID(d.FayID); err != nil {
		return fmt.Errorf("/fay_id: %w", err)
	}
	if _, err := Origin(d.Origin); err != nil {
		return fmt.Errorf("/origin: %w", err)
	}
	if d.UpdatedAt.IsZero() {
		return errors.New("/updated_at is missing; give a time such as 2026-01-31T12:00:00Z")
	}
	if d.Keys == nil {
		return errors.New("/keys is missing; write [] for none")
	}
	seen := make(map[string]bool, len(d.Keys))
	for i, k := range d.Keys {
		_, decodes := k.raw()
		switch {
		case !kidBelongsTo(k.ID, d.FayID):
			return fmt.Errorf("/keys/%d/kid: %.200q must be the fay_id, then #, then letters, digits, '.', '_' or '-'", i, k.ID)
		case seen[k.ID]:
			return fmt.Errorf("/keys/%d/kid: %.200q is repeated; list each key once", i, k.ID)
		case k.Type != "OKP" || k.Curve != "Ed25519":
			return fmt.Errorf("/keys/%d: kty %.20q and crv %.20q must be OKP and Ed25519", i, k.Type, k.Curve)
		case !decodes:
			return fmt.Errorf("/keys/%d/x: %.60q must be 32 bytes in base64url without padding", i, k.X)
		}
		seen[k.ID] = true
	}
	return nil
}

// IsFor reports whether the document names the given normalised origin as its own.
func (d *KeyDocument) IsFor(origin string) bool {
	return onOrigin(origin, d.Origin) == nil
}

// InForce returns the keys that are neither revoked nor expired, each with its
// expiry, or the zero time if it has none. Where a key is listed under several
// ids, the strictest listing counts.
func (d *KeyDocument) InForce(now time.Time) map[RawKey]time.Time {
	keys := make(map[RawKey]time.Time, len(d.Keys))
	var ended []RawKey
	for _, k := range d.Keys {
		raw, ok := k.raw()
		if !ok {
			continue
		}
		if k.Revoked || k.expired(now) {
			ended = append(ended, raw)
		}
		expiry := keys[raw]
		if k.ExpiresAt != nil && (expiry.IsZero() || k.ExpiresAt.Before(expiry)) {
			expiry = *k.ExpiresAt
		}
		keys[raw] = expiry
	}
	for _, raw := range ended {
		delete(keys, raw)
	}
	return keys
}

func (k Key) raw() (RawKey, bool) {
	b, err := base64.RawURLEncoding.DecodeString(k.X)
	if err != nil || len(b) != ed25519.PublicKeySize {
		return RawKey{}, false
	}
	return RawKey(b), true
}

func (k Key) expired(now time.Time) bool {
	return k.ExpiresAt != nil && !now.Before(*k.ExpiresAt)
}

func checkFayID(id string) error {
	if !fayIDPattern.MatchString(id) {
		return fmt.Errorf("%.200q must match %s", id, fayIDPattern)
	}
	return nil
}

func kidBelongsTo(kid, fayID string) bool {
	fragment, ok := strings.CutPrefix(kid, fayID+"#")
	return ok && fragmentPattern.MatchString(fragment)
}
