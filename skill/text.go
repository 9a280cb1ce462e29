package skill

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"syscall"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text returns data as UTF-8 without a byte order mark. It reads UTF-8, and
// UTF-16 that has a mark. Its error is a *ValidationError.
func Text(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil {
		return nil, syntaxError(text, len(text), notUTF8)
	}
	return text, nil
}

// ReadFile returns the bytes of a regular file of at most MaxFileSize.
func ReadFile(path string) ([]byte, error) {
	// Without O_NONBLOCK, opening a named pipe waits for a writer.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is a folder, a pipe or a device: name a regular file", path)
	}
	if info.Size() > MaxFileSize {
		return nil, tooLarge("", "file", info.Size(), MaxFileSize)
	}
	buf := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	n, err := buf.ReadFrom(io.LimitReader(f, MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	if n > MaxFileSize { // it grew meanwhile
		return nil, tooLarge("", "file", n, MaxFileSize)
	}
	return buf.Bytes(), nil
}
