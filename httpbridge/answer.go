package httpbridge

import (
	"bytes"
	"encoding/base64"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// minGzipSize is about one packet, below which compressing saves nothing.
const minGzipSize = 1 << 10

// An answer is a body and its headers, ready to send. Once shared, it never changes.
type answer struct {
	body         []byte
	gzipped      bool
	contentType  string   // empty is JSON
	etag, length []string // header values

	madeAt   version
	streamed bool // it stands for a list that is too long to keep, and has at most a tag
}

// newAnswer takes the SHA-256 of body as sum.
func newAnswer(contentType string, body, sum []byte, compress bool) *answer {
	a := &answer{contentType: contentType, etag: []string{etagOf(sum)}, gzipped: compress && len(body) >= minGzipSize}
	var encoded bytes.Buffer
	_ = encode(&encoded, a.gzipped, func(w io.Writer) error { // a buffer takes every write
		_, err := w.Write(body)
		return err
	})
	a.body, a.length = encoded.Bytes(), []string{strconv.Itoa(encoded.Len())}
	return a
}

// etagOf depends on content alone, so it gives away no change that the caller cannot see,
// and holds across restarts and replicas. It is weak, which lets the gzip form share it.
func etagOf(sum []byte) string { return `W/"` + base64.RawURLEncoding.EncodeToString(sum[:18]) + `"` }

// isHeldBy reports whether the request's If-None-Match names the answer, by the weak comparison.
func (a *answer) isHeldBy(c *call) bool {
	return a.etag != nil && slices.ContainsFunc(c.r.Header["If-None-Match"], func(list string) bool {
		return list == "*" || strings.Contains(list, strings.TrimPrefix(a.etag[0], "W/"))
	})
}

func (a *answer) send(c *call) error {
	if a.isHeldBy(c) {
		h := c.setCacheableHeaders()
		h["Etag"] = a.etag
		delete(h, "Content-Type")
		c.w.WriteHeader(http.StatusNotModified)
		return nil
	}
	if len(a.body) > smallSize { // a slow reader keeps it in memory after the cache has let it go
		release, err := c.limits.answers.Take(c.r.Context(), min(len(a.body), answerBudget))
		if err != nil {
			return err
		}
		defer release()
	}
	a.setHeaders(c)["Content-Length"] = a.length
	c.sendBody(a.body)
	return nil
}

func (a *answer) setHeaders(c *call) http.Header {
	h := c.setCacheableHeaders()
	if a.etag != nil {
		h["Etag"] = a.etag
	}
	if a.contentType != "" {
		h.Set("Content-Type", a.contentType)
	}
	if a.gzipped {
		h.Set("Content-Encoding", "gzip")
	}
	return h
}

var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// encode passes what write writes on to w, as it is or in gzip.
func encode(w io.Writer, compress bool, write func(io.Writer) error) error {
	if !compress {
		return write(w)
	}
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	defer compressor.Reset(nil)
	compressor.Reset(w)
	if err := write(compressor); err != nil {
		return err
	}
	return compressor.Close()
}

// acceptsGzip reads Accept-Encoding. Only a client that names gzip gets it.
func acceptsGzip(h http.Header) bool {
	for _, list := range h["Accept-Encoding"] {
		for item := range strings.SplitSeq(list, ",") {
			coding, weight, _ := strings.Cut(item, ";")
			if strings.EqualFold(strings.TrimSpace(coding), "gzip") {
				_, quality, weighted := strings.Cut(weight, "=")
				return !weighted || strings.Trim(quality, "0. \t") != ""
			}
		}
	}
	return false
}
