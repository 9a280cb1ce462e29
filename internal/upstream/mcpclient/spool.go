package mcpclient

import (
	"bufio"
	"bytes"
	"errors"

	"github.com/skillnode/skillnode/skill"
)

const (
	// blockSize bounds what is copied as a message grows.
	blockSize = 256 << 10
	// endSize is how much is kept of each end of a message that is too large: enough for its id.
	endSize = 128
)

// A spool gathers a message of unknown length. It joins its blocks only once, so a large message takes twice its size.
type spool struct {
	start  []byte
	blocks [][]byte // what follows, once start has blockSize bytes
	size   int
	end    []byte // the last bytes, once there are blocks
}

// Write keeps only the ends of a message that is larger than a file may be.
func (s *spool) Write(p []byte) (int, error) {
	s.size += len(p)
	if len(s.start) < blockSize {
		s.start = append(s.start, p...)
		return len(p), nil
	}
	s.end = append(s.end, p[max(0, len(p)-endSize):]...)
	s.end = s.end[max(0, len(s.end)-endSize):]
	if s.size > skill.MaxFileSize {
		s.blocks = nil
		return len(p), nil
	}
	if len(s.blocks) == 0 || len(s.blocks[len(s.blocks)-1])+len(p) > blockSize {
		s.blocks = append(s.blocks, make([]byte, 0, blockSize))
	}
	last := len(s.blocks) - 1
	s.blocks[last] = append(s.blocks[last], p...)
	return len(p), nil
}

// readLine adds the rest of a line, with its line end.
func (s *spool) readLine(r *bufio.Reader) error {
	for {
		part, err := r.ReadSlice('\n')
		_, _ = s.Write(part) // it never fails
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// take empties the spool. It returns the zero message for what is none.
func (s *spool) take() message {
	full := *s
	*s = spool{}
	switch {
	case full.size > skill.MaxFileSize:
		return oversized(full.start[:endSize], full.end)
	case full.blocks == nil:
		return decode(full.start)
	}
	return decode(bytes.Join(append([][]byte{full.start}, full.blocks...), nil))
}
