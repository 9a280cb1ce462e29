package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// Skill is a document that the owner published.
type Skill struct {
	ID       string
	Document []byte
	Native   []byte    // nil: none
	LeaseEnd time.Time // zero: none
}

// Token is a credential that the owner issued. Only its hash is kept.
type Token struct {
	Name      string    `json:"-"` // the record's key
	Hash      [32]byte  `json:"hash"`
	Publish   bool      `json:"publish"`
	Prefix    string    `json:"prefix"`
	Call      bool      `json:"call,omitzero"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// Peer is a node to try after a restart.
type Peer struct {
	ID     string    `json:"-"` // the record's key
	Addrs  []string  `json:"addrs,omitempty"`
	SeenAt time.Time `json:"seen_at"`
	LostAt time.Time `json:"lost_at,omitzero"` // when calls to it began to fail
	Left   bool      `json:"left,omitzero"`    // it said goodbye
}

const leaseSize = 12

func encodeSkill(s Skill) []byte {
	b := make([]byte, 0, leaseSize+len(s.Document))
	b = binary.BigEndian.AppendUint64(b, uint64(s.LeaseEnd.Unix()))
	b = binary.BigEndian.AppendUint32(b, uint32(s.LeaseEnd.Nanosecond()))
	return append(b, s.Document...)
}

func decodeSkill(id string, b []byte) (Skill, error) {
	if len(b) < leaseSize || binary.BigEndian.Uint32(b[8:]) >= uint32(time.Second) {
		return Skill{}, damage("its lease is unreadable")
	}
	end := time.Unix(int64(binary.BigEndian.Uint64(b)), int64(binary.BigEndian.Uint32(b[8:])))
	return Skill{ID: id, Document: bytes.Clone(b[leaseSize:]), LeaseEnd: end.UTC()}, nil
}

// native is bound to its document by hash, since the first release replaces a skill and leaves this record as it is.
type native struct {
	id       string
	document [sha256.Size]byte
	data     []byte
}

func encodeNative(s Skill) []byte {
	if s.Native == nil {
		return nil
	}
	document := sha256.Sum256(s.Document)
	return slices.Concat(document[:], s.Native)
}

func decodeNative(id string, b []byte) (native, error) {
	if len(b) <= sha256.Size {
		return native{}, damage("a native description is cut short")
	}
	return native{id, [sha256.Size]byte(b), bytes.Clone(b[sha256.Size:])}, nil
}

func encodeToken(t Token) ([]byte, error) {
	t.CreatedAt = t.CreatedAt.UTC()
	t.ExpiresAt = t.ExpiresAt.UTC()
	return json.Marshal(t)
}

func decodeToken(name string, b []byte) (Token, error) {
	t := Token{Name: name}
	err := json.Unmarshal(b, &t)
	return t, err
}

func encodePeer(p Peer) ([]byte, error) {
	p.SeenAt, p.LostAt = p.SeenAt.UTC(), p.LostAt.UTC()
	return json.Marshal(p)
}

func decodePeer(id string, b []byte) (Peer, error) {
	p := Peer{ID: id}
	err := json.Unmarshal(b, &p)
	return p, err
}

type suppressed struct {
	id           string
	fingerprints [][32]byte
}

func encodeSuppressed(fingerprints [][32]byte) (b []byte) {
	for _, fingerprint := range fingerprints {
		b = append(b, fingerprint[:]...)
	}
	return b
}

func decodeSuppressed(id string, b []byte) (suppressed, error) {
	s := suppressed{id: id}
	if len(b)%sha256.Size != 0 {
		return s, damage("a fingerprint is cut short")
	}
	for fingerprint := range slices.Chunk(b, sha256.Size) {
		s.fingerprints = append(s.fingerprints, [32]byte(fingerprint))
	}
	return s, nil
}

type sourceValue struct {
	source, key string
	value       []byte
}

func decodeSourceValue(name string, value []byte) (sourceValue, error) {
	source, key, _ := strings.Cut(name, "\x00")
	return sourceValue{source: source, key: key, value: bytes.Clone(value)}, nil
}

type teamValue struct {
	key   string
	value []byte
}

func decodeTeamValue(key string, value []byte) (teamValue, error) {
	return teamValue{key: key, value: bytes.Clone(value)}, nil
}

// seal prefixes a checksum, since bbolt has none for keys and values.
func seal(key, payload []byte) []byte {
	return slices.Concat(checksum(key, payload), payload)
}

// unseal returns the payload, which is part of value.
func unseal(key, value []byte) ([]byte, error) {
	if len(value) < crc32.Size || !bytes.Equal(value[:crc32.Size], checksum(key, value[crc32.Size:])) {
		return nil, damage("a record fails its checksum")
	}
	return value[crc32.Size:], nil
}

func checksum(key, payload []byte) []byte {
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	sum.Write(key)
	sum.Write(payload)
	return sum.Sum(nil)
}
