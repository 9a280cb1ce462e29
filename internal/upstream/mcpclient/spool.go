package mcpclient

import (
	"bufio"
	"errors"

	"github.com/skillnode/skillnode/skill"
)

const (
	// A message is gathered on the heap up to smallSize, and then in blocks.
	smallSize = 256 << 10
	blockSize = 1 << 20
	// endSize is how much is kept of each end of a message that is too large: enough for its id.
	endSize = 128
)

// A spool gathers a message of unknown length. Its blocks go back to the system one by one
// as they are joined, so that a large message never takes much more memory than its own size.
type spool struct {
	start  []byte
	blocks []block
	size   int
	end    []byte // the last bytes, once there are blocks
}

// Write keeps only the ends of a message that is larger than a file may be.
func (s *spool) Write(p []byte) (int, error) {
	s.size += len(p)
	if len(s.start) < smallSize {
		s.start = append(s.start, p...)
		return len(p), nil
	}
	s.end = append(s.end, p[max(0, len(p)-endSize):]...)
	s.end = s.end[max(0, len(s.end)-endSize):]
	for rest := p; len(rest) > 0 && s.size <= skill.MaxFileSize; {
		if len(s.blocks) == 0 || s.blocks[len(s.blocks)-1].used == blockSize {
			s.blocks = append(s.blocks, newBlock())
		}
		last := &s.blocks[len(s.blocks)-1]
		n := copy(last.memory[last.used:], rest)
		last.used += n
		rest = rest[n:]
	}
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

// take empties the spool, and must follow every use of it. It returns the zero message for what is none.
func (s *spool) take() message {
	full := *s
	*s = spool{}
	switch {
	case full.size > skill.MaxFileSize:
		for _, b := range full.blocks {
			b.free()
		}
		return oversized(full.start[:endSize], full.end)
	case full.blocks == nil:
		return decode(full.start)
	}
	text := append(make([]byte, 0, full.size), full.start...)
	for _, b := range full.blocks {
		text = append(text, b.memory[:b.used]...)
		b.free()
	}
	return decode(text)
}

// A block has blockSize bytes.
type block struct {
	memory []byte
	used   int
	free   func()
}

func heapBlock() block { return block{memory: make([]byte, blockSize), free: func() {}} }
