package tree

import (
	"encoding/base64"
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
	Keywords       string // further words to find it by, from its descriptor and native description
	Edition        skill.Edition
	Descriptor     Hash // zero for a link
	DescriptorSize int
	Native         *Native // nil if it has none
	Offer          *Offer  // nil unless it can be called through its publisher
	ReadOnly       bool
	Destructive    bool
	HostOnly       bool // it can be called only on its publisher's host
	Signed         bool // the descriptor has a proof
	Mirrored       bool // the publisher copied the entry from an HTTP provider

	// Withheld starts the hash of blobs that only their own publisher may serve. It is never encoded.
	Withheld [5]byte
}

// An offer names at most maxOffered, each in at most maxOfferedSize bytes.
const (
	maxOffered     = 64
	maxOfferedSize = 64
)

// Offer says who may call a skill, so that a caller's node can rank and explain. Only the publisher enforces it.
type Offer struct {
	To  []string `cbor:"1,keyasint"` // members, groups, peer ids, or call.Everyone
	Pin Pin      `cbor:"2,keyasint"`
}

// A Pin is the start of the hash of a skill's definition.
type Pin [16]byte

func (p Pin) String() string { return base64.RawURLEncoding.EncodeToString(p[:]) }

func (o *Offer) equal(other *Offer) bool {
	return o == other || o != nil && other != nil && o.Pin == other.Pin && slices.Equal(o.To, other.To)
}

func (o *Offer) check() error {
	isBad := func(name string) bool { return name == "" || len(name) > maxOfferedSize }
	if o != nil && (len(o.To) == 0 || len(o.To) > maxOffered || slices.ContainsFunc(o.To, isBad)) {
		return fmt.Errorf("a skill is offered to 1 to %d names, each of 1 to %d bytes", maxOffered, maxOfferedSize)
	}
	return nil
}

// Native names a native description. Where the descriptor has no hash and size, nor has this.
type Native struct {
	Protocol  skill.NativeProtocol
	Hash      Hash
	Size      int
	FileBytes int // of all the files that it lists
}

// NativeProtocol returns the protocol of the skill's native description, or "".
func (r *Record) NativeProtocol() skill.NativeProtocol {
	if r.Native == nil {
		return ""
	}
	return r.Native.Protocol
}

// HasDescriptor reports whether the descriptor can be fetched by hash.
func (r *Record) HasDescriptor() bool { return r.DescriptorSize > 0 }

// HasPublicFiles reports whether the record has files that any node may hold and hand on. A nil one has none.
func (r *Record) HasPublicFiles() bool {
	return r != nil && r.Access == skill.Public && r.Blob(NativeBlob).IsManifest()
}

// IsLink reports whether the descriptor is only at its URL, even for this node.
func (r *Record) IsLink() bool { return !r.HasDescriptor() && r.Withheld == [5]byte{} }

// Equal reports whether two records say the same.
func (r *Record) Equal(o *Record) bool {
	return r.Entry == o.Entry && slices.Equal(r.Tags, o.Tags) && r.Keywords == o.Keywords && r.Edition == o.Edition &&
		r.Descriptor == o.Descriptor && r.DescriptorSize == o.DescriptorSize &&
		(r.Native == o.Native || r.Native != nil && o.Native != nil && *r.Native == *o.Native) &&
		r.Offer.equal(o.Offer) && r.ReadOnly == o.ReadOnly && r.Destructive == o.Destructive &&
		r.HostOnly == o.HostOnly && r.Signed == o.Signed && r.Mirrored == o.Mirrored && r.Withheld == o.Withheld
}

// Size returns what the record counts against its publisher's limits.
func (r *Record) Size() Size { return r.sizeEncodedIn(len(r.Encode())) }

func (r *Record) sizeEncodedIn(bytes int) Size {
	size := Size{Skills: 1, EntryBytes: bytes + tagOverhead*len(r.Tags), BlobBytes: r.DescriptorSize + r.Blob(NativeBlob).Size}
	if r.Offer != nil {
		size.EntryBytes += tagOverhead * len(r.Offer.To)
	}
	if r.HasPublicFiles() {
		size.FileBytes = r.Native.FileBytes
	}
	return size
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
	NativeProtocol string   `cbor:"14,keyasint,omitempty"`
	Native         []byte   `cbor:"15,keyasint,omitempty"`
	NativeSize     int      `cbor:"16,keyasint,omitempty"`
	HostOnly       bool     `cbor:"17,keyasint,omitempty"`
	FileBytes      int      `cbor:"18,keyasint,omitempty"`
	Keywords       string   `cbor:"19,keyasint,omitempty"`
	Offer          *Offer   `cbor:"20,keyasint,omitempty"`
	ReadOnly       bool     `cbor:"21,keyasint,omitempty"`
	Destructive    bool     `cbor:"22,keyasint,omitempty"`
}

// Encode returns the record's wire form.
func (r *Record) Encode() []byte {
	w := wireRecord{
		ID: r.ID, Name: r.Name, Type: string(r.CapabilityType), Description: r.Description,
		Access: string(r.Access), Version: r.Version, Edition: string(r.Edition), Tags: r.Tags,
		URL: r.DescriptorURL, DescriptorSize: r.DescriptorSize, Signed: r.Signed, Mirrored: r.Mirrored,
		NativeProtocol: string(r.NativeProtocol()), HostOnly: r.HostOnly, Keywords: r.Keywords,
		Offer: r.Offer, ReadOnly: r.ReadOnly, Destructive: r.Destructive,
	}
	if r.HasDescriptor() {
		w.Descriptor = r.Descriptor[:]
	}
	if native := r.Blob(NativeBlob); native.Size > 0 {
		w.Native, w.NativeSize, w.FileBytes = native.Hash[:], native.Size, r.Native.FileBytes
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
	native, nativeErr := w.native()
	if err := errors.Join(typeErr, accessErr, editionErr, nativeErr, w.Offer.check()); err != nil {
		return nil, err
	}
	r := &Record{
		Entry: skill.Entry{
			ID: w.ID, Name: w.Name, CapabilityType: capability, Description: w.Description,
			DescriptorURL: w.URL, Access: access, Version: w.Version,
		},
		Tags: w.Tags, Edition: edition, DescriptorSize: w.DescriptorSize, Signed: w.Signed, Mirrored: w.Mirrored,
		Native: native, HostOnly: w.HostOnly, Keywords: w.Keywords, Offer: w.Offer, ReadOnly: w.ReadOnly, Destructive: w.Destructive,
	}
	switch {
	case w.DescriptorSize < 0 || w.DescriptorSize > skill.MaxDescriptorSize:
		return nil, fmt.Errorf("a descriptor of %d bytes is past the limit", w.DescriptorSize)
	case r.HasDescriptor() && len(w.Descriptor) != len(r.Descriptor), !r.HasDescriptor() && len(w.Descriptor) > 0:
		return nil, errors.New("a descriptor needs both a hash and a size")
	case len(w.Keywords) > MaxKeywordsSize:
		return nil, fmt.Errorf("%d bytes of keywords are past the limit", len(w.Keywords))
	case w.URL == "" && access != skill.Private && (w.Signed || !r.HasDescriptor()):
		return nil, errors.New("a link or a signed descriptor needs a URL")
	case access == skill.Restricted && edition == skill.SignedEdition && r.HasDescriptor():
		return nil, errors.New("edition 1.0 keeps a restricted descriptor off the network")
	}
	copy(r.Descriptor[:], w.Descriptor)
	return r, skill.ValidateEntry(r.Entry, r.Tags)
}

// native passes over a protocol that only a later release knows, which may have other rules.
func (w *wireRecord) native() (*Native, error) {
	n := &Native{Protocol: skill.NativeProtocol(w.NativeProtocol), Size: w.NativeSize, FileBytes: w.FileBytes}
	switch carried := n.Size > 0; {
	case !n.Protocol.Known():
		return nil, nil
	case n.Size < 0 || n.Size > skill.MaxNativeSize:
		return nil, fmt.Errorf("a native description of %d bytes is past the limit", n.Size)
	case n.FileBytes < 0 || n.FileBytes > skill.MaxSkillBytes:
		return nil, fmt.Errorf("%d bytes of files are past the limit", n.FileBytes)
	case carried != (w.DescriptorSize > 0), carried && len(w.Native) != len(n.Hash), !carried && len(w.Native) > 0:
		return nil, errors.New("a native description has a hash and a size exactly if its descriptor has")
	}
	copy(n.Hash[:], w.Native)
	return n, nil
}
