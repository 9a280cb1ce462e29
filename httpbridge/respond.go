package httpbridge

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// commonHeaders are values that every answer shares, so that setting one allocates nothing.
type commonHeaders struct {
	json, noSniff, gzip, version, vary []string
	revalidate, ownCacheOnly, noStore  []string
}

func newCommonHeaders() commonHeaders {
	return commonHeaders{
		json: []string{"application/json"}, noSniff: []string{"nosniff"}, gzip: []string{"gzip"}, version: []string{"ssp/1.0"},
		vary:       []string{"Accept-Encoding, Authorization, X-API-Key, SSP-Supported-Versions"},
		revalidate: []string{"no-cache"}, ownCacheOnly: []string{"private, no-cache"}, noStore: []string{"private, no-store"},
	}
}

// setHeaders starts an answer that no cache may keep.
func (b *bridge) setHeaders(c *call) http.Header {
	h := c.w.Header()
	h["Content-Type"], h["X-Content-Type-Options"], h["Cache-Control"] = b.headers.json, b.headers.noSniff, b.headers.noStore
	if b.speaksSigned(c) {
		h["Ssp-Version"] = b.headers.version
	}
	return h
}

// setCacheableHeaders starts an answer that a cache may keep if it is anonymous,
// though it must ask before each use: a withdrawal must not linger.
func (b *bridge) setCacheableHeaders(c *call) http.Header {
	h := b.setHeaders(c)
	switch {
	case c.credentialed():
	case b.opts.Authenticate != nil: // Vary cannot name credentials that we do not know
		h["Cache-Control"] = b.headers.ownCacheOnly
	default:
		h["Cache-Control"] = b.headers.revalidate
	}
	if outer := h["Vary"]; outer != nil {
		h["Vary"] = append(outer, b.headers.vary...)
	} else {
		h["Vary"] = b.headers.vary
	}
	return h
}

// sendJSON sends a small answer that is made for this request alone.
func (b *bridge) sendJSON(c *call, status int, value any) error {
	// Messages quote what clients sent, which need not be UTF-8.
	body, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	body = append(body, '\n')
	b.setHeaders(c).Set("Content-Length", strconv.Itoa(len(body)))
	c.w.WriteHeader(status)
	c.sendBody(body)
	return nil
}

func (b *bridge) sendNoContent(c *call) error {
	b.setHeaders(c).Del("Content-Type")
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}

// sendBody drops the error of a write, since a client that has gone cannot be told.
func (c *call) sendBody(body []byte) {
	if c.r.Method != http.MethodHead {
		_, _ = c.Write(body)
	}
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

// holds reports whether If-None-Match names a tag, by the weak comparison.
func holds(h http.Header, etag string) bool {
	for _, list := range h["If-None-Match"] {
		if list == "*" || strings.Contains(list, strings.TrimPrefix(etag, "W/")) {
			return true
		}
	}
	return false
}
