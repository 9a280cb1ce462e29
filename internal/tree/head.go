package tree

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/team"
	"github.com/skillnode/skillnode/internal/tree/codec"
	"github.com/skillnode/skillnode/skill"
)

const (
	format = 1

	// signingPrefix keeps a head's signature from meaning anything in another protocol.
	signingPrefix = "skillnode/v1/head\x00"

	// MaxNameSize and maxURLSize bound, in bytes, what is repeated beside each of a publisher's skills.
	MaxNameSize = 256
	maxURLSize  = 512
)

// ErrForged marks bytes that their claimed publisher did not sign. Unlike
// ErrInvalid, it is the fault of whoever relayed them.
var ErrForged = errors.New("forged head")

// Claims is what a publisher signs.
type Claims struct {
	Name      string
	URL       string // the publisher's public URL, if it has one
	Sequence  uint64
	IssuedAt  time.Time
	ExpiresAt time.Time
	Pages     map[skill.Type][]Hash
	// Run orders the processes that have had this identity. It is about the start of this one, in Unix milliseconds.
	Run uint64
	// Stopped marks the last head of a process that ended cleanly.
	Stopped bool
	// Proof says which member a holder of a reusable ticket is. Of any other host the roster says that.
	Proof team.Proof
}

// Head is a publisher's claims, with the signature checked.
type Head struct {
	Claims
	Version Version
	Key     crypto.PubKey
	Bytes   []byte
}

// Version identifies a head, and orders those of one publisher.
type Version struct {
	Publisher peer.ID
	Sequence  uint64
	// Hash starts the hash of the signed payload. It only breaks ties between
	// heads that one publisher signed, so a short one is enough.
	Hash [8]byte
}

// After reports whether v replaces o.
func (v Version) After(o Version) bool {
	if v.Sequence != o.Sequence {
		return v.Sequence > o.Sequence
	}
	return bytes.Compare(v.Hash[:], o.Hash[:]) > 0
}

type envelope struct {
	_         struct{} `cbor:",toarray"`
	Key       []byte
	Payload   []byte
	Signature []byte
}

type payload struct {
	Format    int                   `cbor:"1,keyasint"`
	Publisher []byte                `cbor:"2,keyasint"`
	Name      string                `cbor:"3,keyasint"`
	URL       string                `cbor:"4,keyasint,omitempty"`
	Sequence  uint64                `cbor:"5,keyasint"`
	IssuedAt  int64                 `cbor:"6,keyasint"`
	ExpiresAt int64                 `cbor:"7,keyasint"`
	Pages     map[skill.Type][]byte `cbor:"8,keyasint,omitempty"` // hashes, joined
	Stopped   bool                  `cbor:"9,keyasint,omitempty"`
	Run       uint64                `cbor:"10,keyasint,omitempty"`
	Proof     team.Proof            `cbor:"11,keyasint,omitempty"`
}

// Sign makes a head, and refuses one that peers would refuse.
func Sign(key crypto.PrivKey, c Claims) (*Head, error) {
	publisher, err := peer.IDFromPrivateKey(key)
	if err != nil {
		return nil, err
	}
	p := payload{
		Format: format, Publisher: []byte(publisher), Name: c.Name, URL: c.URL, Sequence: c.Sequence, Run: c.Run, Stopped: c.Stopped,
		IssuedAt: c.IssuedAt.UnixMilli(), ExpiresAt: c.ExpiresAt.UnixMilli(), Pages: map[skill.Type][]byte{}, Proof: c.Proof,
	}
	for capability, hash := range c.PageHashes() {
		p.Pages[capability] = append(p.Pages[capability], hash[:]...)
	}
	e := envelope{Payload: codec.Marshal(&p)}
	if e.Key, err = crypto.MarshalPublicKey(key.GetPublic()); err != nil {
		return nil, err
	}
	if e.Signature, err = key.Sign(e.signed()); err != nil {
		return nil, err
	}
	return p.head(&e, key.GetPublic(), publisher)
}

// DecodeHead reads a peer's head and checks its signature.
func DecodeHead(data []byte) (*Head, error) {
	if len(data) > MaxHeadSize {
		return nil, fmt.Errorf("%w: %d bytes is past the limit of %d", ErrForged, len(data), MaxHeadSize)
	}
	var e envelope
	if err := codec.Unmarshal(data, &e); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrForged, err)
	}
	key, err := crypto.UnmarshalPublicKey(e.Key)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrForged, err)
	}
	if ok, err := key.Verify(e.signed(), e.Signature); err != nil || !ok {
		return nil, fmt.Errorf("%w: the signature does not match", ErrForged)
	}
	signer, err := peer.IDFromPublicKey(key)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrForged, err)
	}
	// The key is outside the signature, so a relay could pad it to cost the publisher its budget.
	if e.Key, err = crypto.MarshalPublicKey(key); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrForged, err)
	}
	var p payload
	if err := codec.Unmarshal(e.Payload, &p); err != nil {
		return nil, invalid("head: %v", err)
	}
	return p.head(&e, key, signer)
}

func (e *envelope) signed() []byte { return append([]byte(signingPrefix), e.Payload...) }

func (p *payload) head(e *envelope, key crypto.PubKey, signer peer.ID) (*Head, error) {
	if peer.ID(p.Publisher) != signer {
		return nil, fmt.Errorf("%w: signed by %s, who is not the publisher", ErrForged, signer)
	}
	if err := p.check(); err != nil {
		return nil, err
	}
	if len(p.Proof) > 0 {
		if _, err := p.Proof.Check(signer); err != nil {
			return nil, invalid("head: %v", err)
		}
	}
	pages, err := splitHashes(p.Pages)
	if err != nil {
		return nil, err
	}
	sum := Sum(e.Payload)
	h := &Head{
		Claims: Claims{
			Name: p.Name, URL: p.URL, Sequence: p.Sequence, Pages: pages, Run: p.Run, Stopped: p.Stopped, Proof: p.Proof,
			IssuedAt:  time.UnixMilli(p.IssuedAt).UTC(),
			ExpiresAt: time.UnixMilli(min(p.ExpiresAt, p.IssuedAt+MaxTTL.Milliseconds())).UTC(),
		},
		Version: Version{Publisher: signer, Sequence: p.Sequence, Hash: [8]byte(sum[:8])},
		Key:     key,
		Bytes:   codec.Marshal(e),
	}
	if len(h.Bytes) > MaxHeadSize {
		return nil, invalid("a head of %d bytes is past the limit of %d", len(h.Bytes), MaxHeadSize)
	}
	return h, nil
}

func (p *payload) check() error {
	const year9000 = 221_845_392_000_000 // keeps the arithmetic on times far from overflow
	switch {
	case p.Format != format:
		return invalid("head format %d is not %d", p.Format, format)
	case p.Sequence == 0:
		return invalid("a head has no sequence")
	case p.IssuedAt < 0 || p.IssuedAt > year9000 || p.ExpiresAt <= p.IssuedAt:
		return invalid("a head's times are out of order")
	case len(p.Name) > MaxNameSize:
		return invalid("a name may have at most %d bytes", MaxNameSize)
	case p.URL != "":
		if err := CheckURL(p.URL); err != nil {
			return invalid("%v", err)
		}
	}
	return nil
}

// CheckURL says why a head cannot name raw as its publisher's public URL.
func CheckURL(raw string) error {
	if len(raw) > maxURLSize {
		return fmt.Errorf("a public URL may have at most %d bytes", maxURLSize)
	}
	u, err := url.Parse(raw)
	switch {
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "":
		return errors.New("a public URL is absolute, such as https://skills.example.com")
	case u.User != nil || u.RawQuery != "" || u.ForceQuery || u.Fragment != "":
		return errors.New("a public URL has no credentials, query or fragment")
	}
	return nil
}

func splitHashes(joined map[skill.Type][]byte) (map[skill.Type][]Hash, error) {
	pages := make(map[skill.Type][]Hash, len(joined))
	seen := map[Hash]bool{}
	for capability, hashes := range joined {
		if len(hashes) == 0 || len(hashes)%len(Hash{}) != 0 {
			return nil, invalid("a head has a bad page list for type %.20q", capability)
		}
		for chunk := range slices.Chunk(hashes, len(Hash{})) {
			hash := Hash(chunk)
			if seen[hash] {
				return nil, invalid("a head lists a page twice")
			}
			seen[hash] = true
			pages[capability] = append(pages[capability], hash)
		}
	}
	return pages, nil
}

// PageHashes yields the hash of each page with its type.
func (c *Claims) PageHashes() iter.Seq2[skill.Type, Hash] {
	return func(yield func(skill.Type, Hash) bool) {
		for capability, hashes := range c.Pages {
			for _, hash := range hashes {
				if !yield(capability, hash) {
					return
				}
			}
		}
	}
}

// SameContent reports whether c differs from o by a renewal at most.
func (c *Claims) SameContent(o *Claims) bool {
	return c.Name == o.Name && c.URL == o.URL && c.Run == o.Run && c.Stopped == o.Stopped && bytes.Equal(c.Proof, o.Proof) &&
		maps.EqualFunc(c.Pages, o.Pages, slices.Equal)
}

// Live reports whether the skills are still listed at now.
func (c *Claims) Live(now time.Time) bool { return now.Before(c.ExpiresAt) }

// GoneAt is when the publisher counts as gone, unless another head comes: at once if it
// has stopped or lists nothing, and otherwise when its renewal is well overdue.
func (c *Claims) GoneAt() time.Time {
	if c.Stopped || len(c.Pages) == 0 {
		return c.IssuedAt
	}
	return c.IssuedAt.Add(c.ExpiresAt.Sub(c.IssuedAt) * 2 / 3)
}

// ForgetAt is when no older head of this publisher can still be live.
func (c *Claims) ForgetAt() time.Time { return c.IssuedAt.Add(MaxTTL) }
