// Package webui serves the page that browses a node's network. The page is
// static, the same for every caller, and reads the bridge's own routes, so the
// bridge's access rules are its rules too.
package webui

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"
)

//go:embed static
var static embed.FS

// policy lets the page load its own files and call its own bridge, and nothing
// else. With no Trusted Types policy, the browser refuses to turn any string
// into markup, so a slip in our scripts cannot make a peer's text run.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// Handler serves the page at / and its files under /ui/.
func Handler() http.Handler {
	return http.HandlerFunc(serve)
}

func serve(w http.ResponseWriter, r *http.Request) {
	name := fileAt(r.URL.Path)
	body, err := static.ReadFile("static/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "the page answers only GET and HEAD", http.StatusMethodNotAllowed)
		return
	}
	sum := sha256.Sum256(body)
	h := w.Header()
	h.Set("Content-Type", mediaType(name))
	h.Set("Content-Security-Policy", policy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cache-Control", "no-cache") // an upgraded node must not meet last week's scripts
	h.Set("ETag", fmt.Sprintf(`"%x"`, sum[:12]))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
}

// fileAt names the file for a URL path, or is empty. The page has no address
// under /ui/, where its relative URLs would miss.
func fileAt(urlPath string) string {
	if urlPath == "/" {
		return "index.html"
	}
	if name, ok := strings.CutPrefix(urlPath, "/ui/"); ok && name != "index.html" {
		return name
	}
	return ""
}

// mediaType does not ask package mime, which defers to the host's settings;
// some call a script text/plain, and browsers refuse such a module.
func mediaType(name string) string {
	switch path.Ext(name) {
	case ".js":
		return "text/javascript; charset=utf-8"
	case ".css":
		return "text/css; charset=utf-8"
	case ".svg":
		return "image/svg+xml"
	default:
		return "text/html; charset=utf-8"
	}
}
