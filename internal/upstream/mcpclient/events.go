package mcpclient

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"time"
)

// minReconnect holds back a server that asks to be polled without a pause.
const minReconnect = 100 * time.Millisecond

// A position is where in a stream of events a server left off, and how soon it wants to be asked again.
type position struct {
	lastEventID string
	retry       time.Duration
}

// readEvents handles each event's message, until the stream ends.
func (at *position) readEvents(stream io.Reader, handle func(message)) {
	r := bufio.NewReader(stream)
	var data spool
	for {
		_, err := at.readEvent(r, &data)
		handle(data.take()) // also at the end, since some servers leave out the last blank line
		if err != nil {
			return
		}
	}
}

// readEvent reads up to a blank line, and returns the event's name.
func (at *position) readEvent(r *bufio.Reader, data *spool) (name string, err error) {
	for err == nil {
		var line []byte
		line, err = r.ReadSlice('\n')
		isLong := errors.Is(err, bufio.ErrBufferFull)
		if value, isData := bytes.CutPrefix(line, []byte("data:")); isData {
			_, _ = data.Write(value) // it never fails
			if isLong {
				err = data.readLine(r)
			}
			continue
		}
		field, value, hasValue := bytes.Cut(bytes.TrimSpace(line), []byte(":"))
		value = bytes.TrimSpace(value)
		switch string(field) {
		case "":
			if !hasValue { // or it is a comment
				return name, err
			}
		case "event":
			name = string(value)
		case "id":
			at.lastEventID = string(value)
		case "retry":
			milliseconds, _ := strconv.ParseInt(string(value), 10, 32)
			at.retry = max(time.Duration(milliseconds)*time.Millisecond, minReconnect)
		}
		for errors.Is(err, bufio.ErrBufferFull) { // only data has a use for a long line
			_, err = r.ReadSlice('\n')
		}
	}
	return name, err
}
