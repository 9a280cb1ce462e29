package skill

import (
	"errors"
	"math"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func decodeDescriptor(text []byte) (*Descriptor, error) {
	d, err := decode[Descriptor](text)
	d.parsed, d.Proof = text, realProof(d.Proof)
	return d, err
}

func decodeIndex(text []byte) (*Index, error) {
	x, err := decode[Index](text)
	x.parsed, x.Proof = text, realProof(x.Proof)
	return x, err
}

// realProof tells a proof from some other member of that name, which BaseEdition allows.
func realProof(p *Proof) *Proof {
	if p == nil || p.JWS == "" {
		return nil
	}
	return p
}

// decode fills the fields from text that the schema has accepted.
func decode[T any](text []byte) (*T, error) {
	doc := new(T)
	return doc, json.Unmarshal(text, doc, asSchemaAllows)
}

// asSchemaAllows covers the two ways in which the schema is wider than the fields. A number may be
// spelled 3e4 or 1.5, and in BaseEdition the members that SignedEdition added may hold anything.
var asSchemaAllows = json.WithUnmarshalers(json.JoinUnmarshalers(
	skipUnless[string]('"'),
	skipUnless[Proof]('{'),
	json.UnmarshalFromFunc(func(dec *jsontext.Decoder, n *int64) error {
		token, err := dec.ReadToken()
		if err == nil {
			*n = int64(math.Ceil(number(token)))
		}
		return err
	}),
))

func skipUnless[T any](kind jsontext.Kind) *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(dec *jsontext.Decoder, _ *T) error {
		if dec.PeekKind() == kind {
			return errors.ErrUnsupported // decode it as usual
		}
		return dec.SkipValue()
	})
}

// number returns the finite float64 nearest to a number token.
func number(token jsontext.Token) float64 {
	n, _ := strconv.ParseFloat(token.String(), 64) // out of range gives an infinity
	return max(-math.MaxFloat64, min(n, math.MaxFloat64))
}
