package httpbridge

import (
	"net/http"
	"strings"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/internal/view/webui"
)

// servePage hands a call to the web page's handler, which knows nothing of the bridge.
func servePage(c *call) error {
	r := c.r.Clone(c.r.Context())
	r.URL.Path = c.path
	r.URL.RawPath = ""
	r.Body = http.NoBody
	w := &delegateWriter{call: c}
	webui.Handler().ServeHTTP(w, r)
	if w.refused {
		return view.Errorf(w.status, "%s", strings.TrimSpace(w.errorText.String()))
	}
	return nil
}

// delegateWriter applies the bridge's write deadlines, and holds back an error in plain text so that it can be sent as JSON.
type delegateWriter struct {
	call *call

	status    int // 0 until the handler starts its answer
	refused   bool
	errorText strings.Builder
}

func (w *delegateWriter) Header() http.Header { return w.call.w.Header() }

func (w *delegateWriter) WriteHeader(status int) {
	if w.status != 0 {
		return
	}
	w.status = status
	if status >= http.StatusBadRequest {
		w.refused = true
		return
	}
	w.call.allowWriting(writeWindow)
	w.call.w.WriteHeader(status)
}

func (w *delegateWriter) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	if w.refused {
		return w.errorText.Write(p)
	}
	return w.call.Write(p)
}
