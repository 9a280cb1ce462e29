// Package codec is the CBOR dialect of everything that peers send each other.
package codec

import "github.com/fxamacker/cbor/v2"

// Deterministic encoding gives equal values equal hashes.
var encoder = must(cbor.CoreDetEncOptions().EncMode())

// Unknown map keys are ignored, so that a later release can add members.
var decoder = must(cbor.DecOptions{
	DupMapKey:        cbor.DupMapKeyEnforcedAPF,
	IndefLength:      cbor.IndefLengthForbidden,
	TagsMd:           cbor.TagsForbidden,
	MaxNestedLevels:  8,
	MaxArrayElements: 1 << 16,
	MaxMapPairs:      64,
}.DecMode())

// Marshal encodes one of our own message types, none of which can fail to encode.
func Marshal(v any) []byte { return must(encoder.Marshal(v)) }

// Unmarshal decodes untrusted bytes into v, which keeps no reference to them.
func Unmarshal(data []byte, v any) error { return decoder.Unmarshal(data, v) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
