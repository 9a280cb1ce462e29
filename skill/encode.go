package skill

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"
)

// Encode returns a document as compact JSON, as its fields now stand. Of a
// parsed document it keeps the unknown members, the order of members and the
// spelling of numbers, wherever the fields were left alone. It does not
// validate; Parse does.
func Encode(doc Document) ([]byte, error) {
	if doc == nil || reflect.ValueOf(doc).IsNil() {
		return nil, errors.New("no document to encode")
	}
	parsed := doc.parsedJSON()
	if parsed == nil {
		return marshal(doc)
	}
	var (
		unedited Document
		err      error
	)
	if _, ok := doc.(*Index); ok {
		unedited, err = decodeIndex(parsed)
	} else {
		unedited, err = decodeDescriptor(parsed)
	}
	if err != nil {
		return nil, err
	}
	if reflect.DeepEqual(doc, unedited) {
		return bytes.Clone(parsed), nil
	}
	before, err := marshal(unedited)
	if err != nil {
		return nil, err
	}
	after, err := marshal(doc)
	if err != nil {
		return nil, err
	}
	return applyEdits(parsed, before, after), nil
}

func marshal(doc Document) ([]byte, error) {
	text, err := json.Marshal(doc, json.Deterministic(true))
	if err != nil {
		return nil, fmt.Errorf("encode the document: %w", err)
	}
	return text, nil
}

// JSON is Encode for a descriptor that is known to encode, as every parsed one
// does. It returns nil if a field was since given text that is not UTF-8, or a
// jsontext.Value that is not JSON.
func (d *Descriptor) JSON() []byte {
	text, _ := Encode(d)
	return text
}

// InSignedEdition returns the same descriptor in SignedEdition, without the
// members unknown to that edition, or the *ValidationError that prevents it.
// One that is already in that edition keeps its version and its proof.
func (d *Descriptor) InSignedEdition() (*Descriptor, error) {
	signed := *d
	if d.Protocol.Edition() != SignedEdition {
		signed.Protocol.Version = string(SignedEdition)
		signed.parsed = nil
		signed.Proof = nil // it could not hold for the new text
		if mode := signed.ExecutionMode; mode != "automated" && mode != "human_in_the_loop" {
			signed.ExecutionMode = ""
		}
	}
	text, err := Encode(&signed)
	if err != nil {
		return nil, err
	}
	return ParseDescriptor(text)
}
