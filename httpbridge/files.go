package httpbridge

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	"github.com/skillnode/skillnode/internal/view"
)

// sendFile sends a file of an Agent Skill. It is read for each request and never kept, since
// a few would push out every prepared answer. A stranger wrote it, so no browser may run it.
func sendFile(c *call, doc view.Document) error {
	f := doc.File
	a := &answer{etag: []string{etagOf(f.SHA256[:])}}
	if a.isHeldBy(c) {
		return a.send(c)
	}
	if f.Size > smallSize {
		release, err := c.limits.files.Take(c.r.Context(), f.Size)
		if err != nil {
			return err
		}
		defer release()
	}
	data, err := doc.ReadFile(c.r.Context())
	if err != nil {
		return err
	}
	h := a.setHeaders(c)
	h.Set("Content-Type", cmp.Or(doc.ContentType, typeOfFile(f.Path, data)))
	h.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	h.Set("Content-Length", strconv.Itoa(len(data)))
	c.sendBody(data)
	return nil
}

// typeOfFile is never one that a browser renders, or takes for a script or a style sheet.
func typeOfFile(name string, data []byte) string {
	switch {
	case !view.IsText(data):
		return "application/octet-stream"
	case strings.EqualFold(path.Ext(name), ".md"):
		return "text/markdown; charset=utf-8"
	}
	return "text/plain; charset=utf-8"
}
