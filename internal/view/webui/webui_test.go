package webui_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/view/webui"
)

func ask(method, path, etag string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, path, nil)
	request.Header.Set("If-None-Match", etag)
	response := httptest.NewRecorder()
	webui.Handler().ServeHTTP(response, request)
	return response
}

func TestFilesAreTypedGuardedAndRevalidated(t *testing.T) {
	etags := map[string]bool{}
	for path, mediaType := range map[string]string{
		"/": "text/html", "/ui/main.js": "text/javascript", "/ui/base.css": "text/css", "/ui/icon.svg": "image/svg+xml",
	} {
		got := ask(http.MethodGet, path, "")
		for name, want := range map[string]string{
			"Content-Type":            mediaType,
			"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self';",
			"Cache-Control":           "no-cache",
			"X-Content-Type-Options":  "nosniff",
		} {
			if value := got.Header().Get(name); !strings.HasPrefix(value, want) {
				t.Errorf("%s: %s is %q, want %q", path, name, value, want)
			}
		}
		etag := got.Header().Get("ETag")
		if again := ask(http.MethodGet, path, etag); got.Code != http.StatusOK || again.Code != http.StatusNotModified || etags[etag] {
			t.Errorf("%s: got %d then %d with ETag %s; want 200 then 304, and an ETag of its own", path, got.Code, again.Code, etag)
		}
		etags[etag] = true
	}
}

func TestNothingElseIsServed(t *testing.T) {
	for _, path := range []string{"/main.js", "/ui", "/ui/", "/ui/index.html", "/ui/missing.js", "/ui/../webui.go"} {
		if got := ask(http.MethodGet, path, "").Code; got != http.StatusNotFound {
			t.Errorf("%s: got %d, want 404", path, got)
		}
	}
	if got := ask(http.MethodPost, "/", "").Code; got != http.StatusMethodNotAllowed {
		t.Errorf("POST: got %d, want 405", got)
	}
}
