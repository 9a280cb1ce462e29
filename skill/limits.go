package skill

import "errors"

// The limits on documents. Sizes are in bytes.
const (
	MaxFileSize       = 64 << 20 // any input, as it was saved
	MaxDescriptorSize = 1 << 20  // a descriptor, as compact JSON
	MaxEntrySize      = 32 << 10 // the text of an entry's members and tags
	MaxDepth          = 64       // objects and arrays inside one another
	MaxIDLength       = 256      // characters
)

// Causes that callers tell apart with errors.Is.
var (
	// ErrVersionIncompatible means that a document's protocol major version is above 1.
	ErrVersionIncompatible = errors.New("incompatible protocol version")
	// ErrTooLarge means that a file, a descriptor or an entry is past its size limit.
	ErrTooLarge = errors.New("too large")
)
