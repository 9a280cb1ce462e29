package probe

import "bytes"

const tailSize = 8 << 10

// A tail keeps the end of what a command writes to its standard error.
type tail struct {
	text   []byte
	wasCut bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.text = append(t.text, p...)
	if over := len(t.text) - tailSize; over > 0 {
		t.text = t.text[over:]
		t.wasCut = true
	}
	return len(p), nil
}

// String leaves out a line that was cut, since the rest of a secret would not be recognised.
func (t *tail) String() string {
	text := t.text
	if t.wasCut {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	return string(text)
}
