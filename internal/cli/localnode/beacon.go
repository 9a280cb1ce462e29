package localnode

import (
	"crypto/hmac"
	"crypto/rand"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/base/atomicfile"
)

// Beacon is the node's side: it keeps the record and answers challenges.
type Beacon struct {
	record    record
	guestPass []byte
	path      string
}

// NewBeacon returns a beacon with a new secret for the node on dir.
func NewBeacon(dir string, bridge Bridge) *Beacon {
	r := record{Bridge: bridge, PID: os.Getpid(), Secret: rand.Text()}
	return &Beacon{record: r, guestPass: []byte(r.guestPass()), path: filepath.Join(dir, recordFile)}
}

// Write leaves the record in the data folder, whose lock the caller holds.
func (b *Beacon) Write() error {
	return atomicfile.Write(b.path, func(w io.Writer) error { return json.MarshalWrite(w, b.record) })
}

// Remove takes the record away. Call it before releasing the folder, or it may take the next node's.
func (b *Beacon) Remove() { os.Remove(b.path) } // one that stays is only stale

// Handler answers challenges, and passes every other request to next.
func (b *Beacon) Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodOptions || r.Header.Get(challengeHeader) == "" {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set(proofHeader, b.record.proof(r.Header.Get(challengeHeader), r.RemoteAddr))
		w.WriteHeader(http.StatusNoContent)
	})
}

// IsGuest reports whether a request came through [Node.GuestTransport], and so from
// someone who can read the data folder.
func (b *Beacon) IsGuest(r *http.Request) bool {
	return hmac.Equal([]byte(r.Header.Get(guestHeader)), b.guestPass)
}
