package tree

import "fmt"

// tagOverhead is charged for each tag because a tag of one byte on the wire
// takes sixteen in memory, and the limits exist to bound memory.
const tagOverhead = 16

// Size is what a set of records counts against a publisher's limits.
type Size struct {
	Skills     int
	EntryBytes int
	BlobBytes  int
	FileBytes  int
}

// Plus returns the sum of two sizes.
func (s Size) Plus(o Size) Size {
	return Size{s.Skills + o.Skills, s.EntryBytes + o.EntryBytes, s.BlobBytes + o.BlobBytes, s.FileBytes + o.FileBytes}
}

// Minus returns s without o.
func (s Size) Minus(o Size) Size {
	return Size{s.Skills - o.Skills, s.EntryBytes - o.EntryBytes, s.BlobBytes - o.BlobBytes, s.FileBytes - o.FileBytes}
}

// Check names the first limit on one publisher that s is past.
func (s Size) Check() error {
	switch {
	case s.Skills > MaxSkills:
		return fmt.Errorf("one publisher may have at most %d skills", MaxSkills)
	case s.EntryBytes > MaxEntryBytes:
		return fmt.Errorf("one publisher may have at most %d MiB of entries", MaxEntryBytes>>20)
	case s.BlobBytes > MaxBlobBytes:
		return fmt.Errorf("one publisher may have at most %d MiB of descriptors and native descriptions", MaxBlobBytes>>20)
	case s.FileBytes > MaxFileBytes:
		return fmt.Errorf("one publisher may have at most %d MiB of files in Agent Skills", MaxFileBytes>>20)
	}
	return nil
}
