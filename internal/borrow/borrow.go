// Package borrow saves the memory of decoded strings whose encoded form is kept anyway.
package borrow

import (
	"bytes"
	"unsafe"
)

// From points each string at an equal run of bytes in encoded, where there is one.
// Nobody may change encoded afterwards.
func From(encoded []byte, texts ...*string) {
	for _, text := range texts {
		if at := bytes.Index(encoded, []byte(*text)); at >= 0 && *text != "" {
			*text = unsafe.String(&encoded[at], len(*text))
		}
	}
}
