package tree

import (
	"fmt"
	"iter"

	"github.com/skillnode/skillnode/skill"
)

// MaxBlobSize bounds a blob of any kind.
const MaxBlobSize = max(skill.MaxDescriptorSize, skill.MaxNativeSize)

// Kind is what a blob is to its skill. It reads well in a message.
type Kind string

// The kinds of blob.
const (
	DescriptorBlob Kind = "descriptor"
	NativeBlob     Kind = "native description"
)

// Blob is a document that a record names by hash, and that travels apart from the tree.
type Blob struct {
	Record *Record
	Kind   Kind
	Hash   Hash
	Size   int // zero if the network does not carry it
}

// Blob returns the record's blob of one kind.
func (r *Record) Blob(kind Kind) Blob {
	switch {
	case kind == DescriptorBlob:
		return Blob{r, kind, r.Descriptor, r.DescriptorSize}
	case r.Native != nil:
		return Blob{r, kind, r.Native.Hash, r.Native.Size}
	}
	return Blob{Record: r, Kind: kind}
}

// BlobWithHash returns the record's blob that has a hash. A nil record has none.
func (r *Record) BlobWithHash(hash Hash) (Blob, bool) {
	if r != nil {
		for b := range r.Blobs {
			if b.Hash == hash {
				return b, true
			}
		}
	}
	return Blob{}, false
}

// Blobs yields those of the record's blobs that the network carries.
func (r *Record) Blobs(yield func(Blob) bool) {
	for _, kind := range [...]Kind{DescriptorBlob, NativeBlob} {
		if b := r.Blob(kind); b.Size > 0 && !yield(b) {
			return
		}
	}
}

// Blobs yields those of every record. One that two records share comes twice. A nil tree has none.
func (t *Tree) Blobs() iter.Seq[Blob] { return t.BlobsNotIn(nil) }

// BlobsNotIn yields those of RecordsNotIn.
func (t *Tree) BlobsNotIn(other *Tree) iter.Seq[Blob] {
	return func(yield func(Blob) bool) {
		for r := range t.RecordsNotIn(other) {
			for b := range r.Blobs {
				if !yield(b) {
					return
				}
			}
		}
	}
}

// Equal reports whether the same bytes pass the Check of both.
func (b Blob) Equal(o Blob) bool {
	switch {
	case b.Kind != o.Kind || b.Hash != o.Hash || b.Size != o.Size:
		return false
	case b.Kind == NativeBlob:
		return b.Record.NativeProtocol() == o.Record.NativeProtocol()
	}
	return b.Record.Entry == o.Record.Entry && b.Record.Edition == o.Record.Edition && b.Record.Signed == o.Record.Signed
}

// Check refuses data that is invalid, or is not what the record says.
// With the right hash that is ErrInvalid, and the publisher's fault.
func (b Blob) Check(data []byte) error {
	if Sum(data) != b.Hash {
		return fmt.Errorf("the %s does not have the hash that its publisher signed", b.Kind)
	}
	agrees, err := b.agreesWith(data)
	if err != nil {
		return invalid("%s of %q: %v", b.Kind, b.Record.ID, err)
	}
	if !agrees || len(data) != b.Size {
		return invalid("the %s of %q contradicts its entry", b.Kind, b.Record.ID)
	}
	return nil
}

func (b Blob) agreesWith(data []byte) (bool, error) {
	r := b.Record
	if b.Kind == NativeBlob {
		native, _, err := skill.ParseNative(data)
		return err == nil && native.Protocol == r.NativeProtocol(), err
	}
	d, err := skill.ParseDescriptor(data)
	listed := r.Entry
	listed.DescriptorURL = ""
	return err == nil && d.Entry() == listed && d.Protocol.Edition() == r.Edition && (d.Proof != nil) == r.Signed, err
}

// Skill is a record with its blobs, as its publisher has it and shares it.
type Skill struct {
	Record     *Record
	Descriptor []byte // nil for a link
	Native     []byte // nil if it has none
}

// Data returns the blob of one kind, or nil.
func (s Skill) Data(kind Kind) []byte {
	if kind == NativeBlob {
		return s.Native
	}
	return s.Descriptor
}
