package skill

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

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

func tooLarge(path, what string, size, limit int64) *ValidationError {
	allowed := fmt.Sprintf("%d KiB", limit>>10)
	if limit >= 1<<20 {
		allowed = fmt.Sprintf("%d MiB", limit>>20)
	}
	return invalid(ErrTooLarge, Fault{
		Path:     path,
		Message:  fmt.Sprintf("the %s takes %d bytes and the limit is %s; shorten it", what, size, allowed),
		Expected: "at most " + allowed,
		Actual:   fmt.Sprintf("%d bytes", size),
	})
}

func tooDeep(at jsontext.Pointer) *ValidationError {
	return invalid(nil, Fault{
		Path:     pointer(at),
		Message:  fmt.Sprintf("objects and arrays are nested past the limit of %d deep; flatten them", MaxDepth),
		Expected: fmt.Sprintf("at most %d levels", MaxDepth),
		Actual:   "more",
	})
}
