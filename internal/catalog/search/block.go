package search

import (
	"encoding/binary"
	"iter"
	"slices"
)

// block is entries end to end, in the order of their keys.
type block []byte

// entry is a key and its value. It is written as three varints and then the two slices.
type entry struct {
	shared int // so many bytes of the key are those of the key before
	suffix []byte
	value  []byte
}

func (b block) append(e entry) block {
	for _, n := range [...]int{e.shared, len(e.suffix), len(e.value)} {
		b = binary.AppendUvarint(b, uint64(n))
	}
	return append(append(b, e.suffix...), e.value...)
}

// read returns the entry that starts at an offset, and where it ends.
func (b block) read(at int) (e entry, end int) {
	shared, suffixSize, valueSize := int(b[at]), int(b[at+1]), int(b[at+2])
	if shared|suffixSize|valueSize < 0x80 { // nearly always, a byte each
		at += 3
	} else {
		shared, at = b.number(at)
		suffixSize, at = b.number(at)
		valueSize, at = b.number(at)
	}
	middle, end := at+suffixSize, at+suffixSize+valueSize
	return entry{shared, b[at:middle], b[middle:end:end]}, end
}

func (b block) number(at int) (n, end int) {
	long, size := binary.Uvarint(b[at:])
	return int(long), at + size
}

// all yields each key and value. A key is good until the next.
func (b block) all() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		var key []byte
		for at := 0; at < len(b); {
			var e entry
			e, at = b.read(at)
			key = append(key[:e.shared], e.suffix...)
			if !yield(key, e.value) {
				return
			}
		}
	}
}

// seek returns a key's entry and the bytes that it takes up. If the key is absent, they are an
// empty stretch where it belongs. Putting the entry there leaves the next one valid, since that
// shares no less with the new key than with the one before.
func (b block) seek(key []byte) (e entry, start, end int) {
	matched := 0 // what the key shares with the last entry passed
	for ; start < len(b); start = end {
		e, end = b.read(start)
		if e.shared > matched {
			continue // it falls short of the key at the same byte
		}
		rest := key[e.shared:]
		n := commonPrefix(e.suffix, rest)
		if n == len(e.suffix) && n == len(rest) {
			return e, start, end
		}
		if n == len(rest) || n < len(e.suffix) && e.suffix[n] > rest[n] {
			break
		}
		matched = e.shared + n
	}
	return entry{shared: matched, suffix: key[matched:]}, start, start
}

func commonPrefix[S string | []byte](a, b S) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// withRoom returns data with room for n more bytes. It leaves far less spare than append does.
func withRoom[S ~[]byte](data S, n int) S {
	if len(data)+n <= cap(data) {
		return data
	}
	return append(slices.Grow(S(nil), len(data)+n+len(data)/32), data...)
}
