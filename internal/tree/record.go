package tree

import (
	"errors"
	"fmt"
	"slices"

	"github.com/skillnode/skillnode/internal/tree/codec"
	"github.com/skillnode/skillnode/skill"
)

// Record is an index entry as the network carries it. Its DescriptorURL is
// empty unless consumers must fetch the descriptor from that very URL.
type Record struct {
	skill.Entry
	Tags           []string
	Edition        skill.Edition
	Descriptor     Hash // zero for a link
	DescriptorSize int
	Signed         bool // the descriptor has a proof
	Mirrored       bool // the publisher copied the entry from an HTTP provider

	// Withheld starts the hash of a descriptor that only its own publisher may serve. It is never encoded.
	Withheld [6]byte
}

// HasDescriptor reports whether the descriptor can be fetched by hash.
func (r *Record) HasDescriptor() bool { return r.DescriptorSize > 0 }

// IsLink reports whether the descriptor is only at its URL, even for this node.
func (r *Record) IsLink() bool { return !r.HasDescriptor() && r.Withheld == [6]byte{} }

// Equal reports whether two records say the same.
func (r *Record) Equal(o *Record) bool {
	return r.Entry == o.Entry && slices.Equal(r.Tags, o.Tags) && r.Edition == o.Edition &&
		r.Descriptor == o.Descriptor && r.DescriptorSize == o.DescriptorSize &&
		r.Signed == o.Signed && r.Mirrored == o.Mirrored && r.Withheld == o.Withheld
}

// Size returns what the record counts against its publisher's limits.
func (r *Record) Size() Size { return r.sizeEncodedIn(len(r.Encode())) }

func (r *Record) sizeEncodedIn(bytes int) Size {
	return Size{Skills: 1, EntryBytes: bytes + tagOverhead*len(r.Tags), DescriptorBytes: r.DescriptorSize}
}

// CheckDescriptor refuses a descriptor that is invalid or is not the skill that the
// record lists. With the right hash that is ErrInvalid, and the publisher's fault.
func (r *Record) CheckDescriptor(data []byte) error {
	if Sum(data) != r.Descriptor {
		return errors.New("the descriptor does not have the hash that its publisher signed")
	}
	d, err := skill.ParseDescriptor(data)
	if err != nil {
		return invalid("descriptor of %q: %v", r.ID, err)
	}
	listed := r.Entry
	listed.DescriptorURL = ""
	if len(data) != r.DescriptorSize || d.Entry() != listed || d.Protocol.Edition() != r.Edition || (d.Proof != nil) != r.Signed {
		return invalid("the descriptor of %q contradicts its entry", r.ID)
	}
	return nil
}

type wireRecord struct {
	ID             string   `cbor:"1,keyasint"`
	Name           string   `cbor:"2,keyasint"`
	Type           string   `cbor:"3,keyasint"`
	Description    string   `cbor:"4,keyasint"`
	Access         string   `cbor:"5,keyasint"`
	Version        string   `cbor:"6,keyasint"`
	Edition        string   `cbor:"7,keyasint"`
	Tags           []string `cbor:"8,keyasint,omitempty"`
	URL            string   `cbor:"9,keyasint,omitempty"`
	Descriptor     []byte   `cbor:"10,keyasint,omitempty"`
	DescriptorSize int      `cbor:"11,keyasint,omitempty"`
	Signed         bool     `cbor:"12,keyasint,omitempty"`
	Mirrored       bool     `cbor:"13,keyasint,omitempty"`
}

// Encode returns the record's wire form.
func (r *Record) Encode() []byte {
	w := wireRecord{
		ID: r.ID, Name: r.Name, Type: string(r.CapabilityType), Description: r.Description,
		Access: string(r.Access), Version: r.Version, Edition: string(r.Edition), Tags: r.Tags,
		URL: r.DescriptorURL, DescriptorSize: r.DescriptorSize, Signed: r.Signed, Mirrored: r.Mirrored,
	}
	if r.HasDescriptor() {
		w.Descriptor = r.Descriptor[:]
	}
	return codec.Marshal(&w)
}

// DecodeRecord reads a peer's record, and holds it to the same rules as a local entry.
// Its error wraps ErrInvalid or ErrUnknown.
func DecodeRecord(data []byte) (*Record, error) {
	var w wireRecord
	var r *Record
	err := codec.Unmarshal(data, &w)
	if err == nil {
		r, err = w.record()
	}
	switch {
	case err == nil:
		return r, nil
	case isUnknown(data):
		return nil, fmt.Errorf("%w: %w", ErrUnknown, err)
	}
	return nil, invalid("record %.80q: %v", w.ID, err)
}

// isUnknown reads only the type and the edition, since a later release may have other rules for the rest.
func isUnknown(record []byte) bool {
	var w struct {
		Type    string `cbor:"3,keyasint"`
		Edition string `cbor:"7,keyasint"`
	}
	if codec.Unmarshal(record, &w) != nil || w.Type == "" || w.Edition == "" {
		return false
	}
	_, typeErr := skill.ParseType(w.Type)
	_, editionErr := skill.ParseEdition(w.Edition)
	return typeErr != nil || editionErr != nil
}

func (w *wireRecord) record() (*Record, error) {
	capability, typeErr := skill.ParseType(w.Type)
	access, accessErr := skill.ParseAccess(w.Access)
	edition, editionErr := skill.ParseEdition(w.Edition)
	if err := errors.Join(typeErr, accessErr, editionErr); err != nil {
		return nil, err
	}
	r := &Record{
		Entry: skill.Entry{
			ID: w.ID, Name: w.Name, CapabilityType: capability, Description: w.Description,
			DescriptorURL: w.URL, Access: access, Version: w.Version,
		},
		Tags: w.Tags, Edition: edition, DescriptorSize: w.DescriptorSize, Signed: w.Signed, Mirrored: w.Mirrored,
	}
	switch {
	case w.DescriptorSize < 0 || w.DescriptorSize > skill.MaxDescriptorSize:
		return nil, fmt.Errorf("a descriptor of %d bytes is past the limit", w.DescriptorSize)
	case r.HasDescriptor() && len(w.Descriptor) != len(r.Descriptor), !r.HasDescriptor() && len(w.Descriptor) > 0:
		return nil, errors.New("a descriptor needs both a hash and a size")
	case w.URL == "" && access != skill.Private && (w.Signed || !r.HasDescriptor()):
		return nil, errors.New("a link or a signed descriptor needs a URL")
	case access == skill.Restricted && edition == skill.SignedEdition && r.HasDescriptor():
		return nil, errors.New("edition 1.0 keeps a restricted descriptor off the network")
	}
	copy(r.Descriptor[:], w.Descriptor)
	return r, skill.ValidateEntry(r.Entry, r.Tags)
}
