package httpbridge

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"strconv"

	"github.com/klauspost/compress/gzip"
)

// minGzipSize is about one packet, below which compressing saves nothing.
const minGzipSize = 1 << 10

// An answer is a body and its headers, ready to send. It never changes.
type answer struct {
	body    []byte // nil for a list that is too large to keep
	gzipped bool
	// These are header values. A large list has no length, and a tag only if it can be written again the same.
	etag, length []string

	madeAt version
}

// newAnswer takes ownership of body.
func (b *bridge) newAnswer(body []byte, etag string, compress bool) *answer {
	a := &answer{body: body, etag: []string{etag}, gzipped: compress && len(body) >= minGzipSize}
	if a.gzipped {
		var packed bytes.Buffer
		_ = b.writeGzip(&packed, func(w io.Writer) error { // a buffer takes every write
			_, err := w.Write(body)
			return err
		})
		a.body = bytes.Clone(packed.Bytes())
	}
	a.length = []string{strconv.Itoa(len(a.body))}
	return a
}

// etagOf depends on content alone, so it gives away no change that the caller cannot see,
// and holds across restarts and replicas. It is weak, which lets the gzip form share it.
func etagOf(sum []byte) string { return `W/"` + base64.RawURLEncoding.EncodeToString(sum[:18]) + `"` }

func etagOfBytes(body []byte) string {
	sum := sha256.Sum256(body)
	return etagOf(sum[:])
}

func (b *bridge) writeGzip(w io.Writer, write func(io.Writer) error) error {
	compressor, ok := b.compressors.Get().(*gzip.Writer)
	if !ok {
		compressor = gzip.NewWriter(nil)
	}
	defer b.compressors.Put(compressor)
	defer compressor.Reset(nil)
	compressor.Reset(w)
	if err := write(compressor); err != nil {
		return err
	}
	return compressor.Close()
}

// sendDocument sends JSON that is at hand. It is prepared under its own hash, so it cannot go stale.
func (b *bridge) sendDocument(c *call, body []byte) error {
	etag := etagOfBytes(body)
	key := answerKey{path: etag, credentialed: c.credentialed(), gzip: acceptsGzip(c.r.Header)}
	a := b.prepared.get(key)
	if a == nil {
		a = b.newAnswer(body, etag, key.gzip)
		b.prepared.put(key, a)
	}
	return b.send(c, a)
}

// sendIfUnchanged answers 304 to a client that has the answer already.
func (b *bridge) sendIfUnchanged(c *call, a *answer) bool {
	if a.etag == nil || !holds(c.r.Header, a.etag[0]) {
		return false
	}
	h := b.setCacheableHeaders(c)
	h["Etag"] = a.etag
	delete(h, "Content-Type")
	c.w.WriteHeader(http.StatusNotModified)
	return true
}

func (b *bridge) send(c *call, a *answer) error {
	if b.sendIfUnchanged(c, a) {
		return nil
	}
	if len(a.body) > smallSize {
		room := b.capacityFor(c)
		if err := room.sending.begin(c, answerQueueTime, func() bool { return room.answers.take(a) }); err != nil {
			return err
		}
		defer room.answers.give(a)
		defer room.sending.end(c)
	}
	h := b.setCacheableHeaders(c)
	h["Etag"], h["Content-Length"] = a.etag, a.length
	if a.gzipped {
		h["Content-Encoding"] = b.headers.gzip
	}
	c.sendPrepared(a.body)
	return nil
}
