package tree

import (
	"fmt"
	"iter"

	"github.com/skillnode/skillnode/skill"
)

// MaxBlobSize bounds a blob of any kind but a file.
const MaxBlobSize = max(skill.MaxDescriptorSize, skill.MaxNativeSize)

// Kind is what a blob is to its skill. It reads well in a message.
type Kind string

// The kinds of blob.
const (
	DescriptorBlob Kind = "descriptor"
	NativeBlob     Kind = "native description"
	FileBlob       Kind = "file"
)

// Blob is what a record names by hash, and travels apart from the tree. A record
// names its files through its manifest: the native description of an Agent Skill.
type Blob struct {
	Record *Record
	Kind   Kind
	Hash   Hash
	Size   int // zero if the network does not carry it
}

// Blob returns the record's descriptor or native description.
func (r *Record) Blob(kind Kind) Blob {
	switch {
	case kind == DescriptorBlob:
		return Blob{r, kind, r.Descriptor, r.DescriptorSize}
	case r.Native != nil:
		return Blob{r, kind, r.Native.Hash, r.Native.Size}
	}
	return Blob{Record: r, Kind: kind}
}

// File returns a file that the record's manifest lists.
func (r *Record) File(f skill.File) Blob { return Blob{r, FileBlob, f.SHA256, f.Size} }

// IsManifest reports whether the blob lists files.
func (b Blob) IsManifest() bool {
	return b.Kind == NativeBlob && b.Size > 0 && b.Record.NativeProtocol() == skill.AgentSkills
}

// FilesIn returns the files in a checked manifest, with no Record, since several may share it. Empty ones need not travel.
func FilesIn(manifest []byte) (files []Blob) {
	if native, _, err := skill.ParseNative(manifest); err == nil {
		for _, f := range native.Files {
			if f.Size > 0 {
				files = append(files, Blob{Kind: FileBlob, Hash: f.SHA256, Size: f.Size})
			}
		}
	}
	return files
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

// Blobs yields those of the record's blobs that the network carries, its files aside.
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

// Equal reports whether the same bytes pass the Check of both, and bring the same files with them.
func (b Blob) Equal(o Blob) bool {
	switch {
	case b.Kind != o.Kind || b.Hash != o.Hash || b.Size != o.Size:
		return false
	case b.Kind == FileBlob:
		return true
	case b.Kind == NativeBlob:
		return *b.Record.Native == *o.Record.Native && b.Record.HasPublicFiles() == o.Record.HasPublicFiles()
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
	switch b.Kind {
	case FileBlob:
		return true, nil
	case DescriptorBlob:
		d, err := skill.ParseDescriptor(data)
		listed := r.Entry
		listed.DescriptorURL = ""
		return err == nil && d.Entry() == listed && d.Protocol.Edition() == r.Edition && (d.Proof != nil) == r.Signed, err
	default:
		native, _, err := skill.ParseNative(data)
		return err == nil && native.Protocol == r.NativeProtocol() && native.FileBytes() == r.Native.FileBytes, err
	}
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
