package httpbridge

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

// A framing is how several messages share one answer.
type framing struct {
	contentType   string
	before, after string // each message
	filler        string // which a reader passes over
}

var (
	eventFraming = framing{contentType: "text/event-stream", before: "event: message\ndata: ", after: "\n\n", filler: ": heartbeat\n\n"}
	lineFraming  = framing{contentType: "application/x-ndjson", after: "\n", filler: "\n"}
)

// A slowAnswer is one that may take an hour. It becomes a stream once there is something to send ahead
// of its end, or once a client or a proxy might give up on the silence. Until then its status is open.
type slowAnswer struct {
	call    *call
	framing framing
	// onBeat, if set, is called at each heartbeat.
	onBeat func()

	mu             sync.Mutex
	timer          *time.Timer
	begun, stopped bool
}

// newSlowAnswer starts the heartbeat, which the handler stops before it returns.
func newSlowAnswer(c *call, f framing, onBeat func()) *slowAnswer {
	a := &slowAnswer{call: c, framing: f, onBeat: onBeat}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.timer = time.AfterFunc(heartbeat, a.beat)
	return a
}

func (a *slowAnswer) beat() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopped {
		return
	}
	if a.onBeat != nil {
		a.onBeat()
	}
	a.writeLocked([]byte(a.framing.filler))
	a.timer.Reset(heartbeat)
}

// begin sends the headers of the stream.
func (a *slowAnswer) begin() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.writeLocked([]byte(a.framing.filler))
}

// send sends a message, given in pieces, as part of the stream.
func (a *slowAnswer) send(pieces ...[]byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.writeLocked(slices.Concat([][]byte{[]byte(a.framing.before)}, pieces, [][]byte{[]byte(a.framing.after)})...)
}

// writeLocked drops the error of a write, since a client that has gone ends the request's context.
func (a *slowAnswer) writeLocked(pieces ...[]byte) {
	if !a.begun {
		a.begun = true
		h := a.call.setHeaders()
		h.Set("Content-Type", a.framing.contentType)
		h.Set("X-Accel-Buffering", "no")
	}
	a.call.sendPieces(pieces)
	_ = http.NewResponseController(a.call.w).Flush()
	a.call.allowWaiting()
}

// stop ends the heartbeat, and reports whether the answer has become a stream.
func (a *slowAnswer) stop() (isStream bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopped = true
	a.timer.Stop()
	a.call.paced = false // so that the stream's end gets a deadline
	return a.begun
}

// sendWhole sends an answer whose body is given in pieces, under the headers that are set.
func (c *call) sendWhole(status int, pieces ...[]byte) {
	c.w.Header()["Content-Length"] = []string{strconv.Itoa(sizeOf(pieces))}
	c.w.WriteHeader(status)
	c.sendPieces(pieces)
}

// sendPieces joins small pieces, so that they leave together, and copies no large one.
func (c *call) sendPieces(pieces [][]byte) {
	if sizeOf(pieces) <= smallSize {
		pieces = [][]byte{bytes.Join(pieces, nil)}
	}
	for _, piece := range pieces {
		c.sendBody(piece)
	}
}

func sizeOf(pieces [][]byte) (size int) {
	for _, piece := range pieces {
		size += len(piece)
	}
	return size
}
