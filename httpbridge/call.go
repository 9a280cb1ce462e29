package httpbridge

import (
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// Deadlines move with progress, so they cut off a client that stalls or trickles, and not a long transfer.
const (
	// A client has writeWindow to take each writeStep of an answer.
	writeWindow = 30 * time.Second
	writeStep   = 256 << 10

	// A body has bodyGrace to arrive, and a second more for each bodyRate bytes that do.
	bodyGrace = 10 * time.Second
	bodyRate  = 32 << 10
)

const versionsHeader = "Ssp-Supported-Versions"

// Answers share these header values, so that setting one allocates nothing.
var (
	jsonType      = []string{"application/json"}
	noSniff       = []string{"nosniff"}
	signedVersion = []string{"ssp/1.0"}
	vary          = []string{"Accept-Encoding, Authorization, X-API-Key, SSP-Supported-Versions"}
	revalidate    = []string{"no-cache"}
	ownCacheOnly  = []string{"private, no-cache"}
	noStore       = []string{"private, no-store"}
)

// A call is one request, what is known of its caller, and the means to answer it.
type call struct {
	view.Request
	w    http.ResponseWriter
	r    *http.Request
	node *node.Node

	path, escapedPath string // relative to the bridge

	grant             node.Grant
	token             string // for the audit log: the name of the node's token that the caller used, or ""
	mayCall           bool
	ownAuthentication bool // the grant is from Options.Authenticate
	limits            *limits
	paced             bool // the answer has a write deadline
}

func newCall(w http.ResponseWriter, r *http.Request, n *node.Node) *call {
	c := &call{Request: view.Request{Query: r.URL.RawQuery}, w: w, r: r, node: n, path: r.URL.Path, escapedPath: r.URL.EscapedPath()}
	if !strings.HasPrefix(c.path, "/") { // the stripped prefix ended in a slash
		c.path = "/" + c.path
	}
	if r.ContentLength != 0 { // even a body that we never read is drained by net/http
		c.allowReading(time.Now().Add(bodyGrace))
		c.allowWriting(writeWindow) // for 100 Continue
	}
	return c
}

func (c *call) credentialed() bool { return c.grant != node.Grant{} }

// checkToken notes the name of the node's token that the caller was admitted with, if any, and fails if that has ended since.
func (c *call) checkToken() error {
	if !c.credentialed() || c.ownAuthentication {
		return nil
	}
	secret, _ := tokenIn(c.r.Header)
	if c.token = door.Of(c.node).TokenName(secret); c.token == "" {
		return errWrongToken
	}
	return nil
}

func (c *call) reader() *view.NodeReader {
	r := view.NewNodeReader(c.node, c.grant, c.baseURL(), c.limits.fetches).LoggedAs(c.token)
	if c.mayCall {
		r.AllowCalls()
	}
	return r
}

// baseURL returns where the caller reaches the bridge.
func (c *call) baseURL() string {
	if public := c.node.PublicURL(); public != "" {
		return public
	}
	scheme, host := "http://", c.r.Host
	if c.r.TLS != nil {
		scheme = "https://"
	}
	if host == "" { // HTTP/1.0
		host = "localhost"
		if local, ok := c.r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); ok {
			host = local.String()
		}
	}
	return scheme + host + mountPath(c.r.RequestURI, c.path)
}

// mountPath returns, escaped, what was stripped from the front of a request's target to leave path.
func mountPath(target, path string) string {
	if asked, _, _ := strings.Cut(target, "?"); asked == path {
		return ""
	}
	u, err := url.ParseRequestURI(target)
	if err != nil {
		return ""
	}
	mount, ok := strings.CutSuffix(u.Path, path)
	if !ok || !strings.HasPrefix(mount, "/") {
		return ""
	}
	// Keep the client's spelling, since an escaped slash is not a slash to whoever routed the request here.
	escaped, end := u.EscapedPath(), 0
	for range len(mount) {
		if escaped[end] == '%' {
			end += 2
		}
		end++
	}
	return escaped[:end]
}

// allowReading and allowWriting do nothing where the ResponseWriter has no deadlines.
func (c *call) allowReading(until time.Time) {
	_ = http.NewResponseController(c.w).SetReadDeadline(until)
}

func (c *call) allowWriting(d time.Duration) {
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(d))
}

// allowWaiting lifts both deadlines, which would end a request that only waits.
func (c *call) allowWaiting() {
	c.allowReading(time.Time{})
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Time{})
}

// Write sends part of an answer, at the least pace that a client must keep.
func (c *call) Write(p []byte) (written int, err error) {
	c.paced = true
	for step := range slices.Chunk(p, writeStep) {
		c.allowWriting(writeWindow)
		n, err := c.w.Write(step)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// setHeaders starts an answer that no cache may keep.
func (c *call) setHeaders() http.Header {
	h := c.w.Header()
	h["Content-Type"], h["X-Content-Type-Options"], h["Cache-Control"] = jsonType, noSniff, noStore
	if door.Of(c.node).Edition() == skill.SignedEdition || c.r.Header[versionsHeader] != nil {
		h["Ssp-Version"] = signedVersion
	}
	return h
}

// setCacheableHeaders starts an answer that a cache may keep if it is anonymous,
// though it must ask before each use: a withdrawal must not linger.
func (c *call) setCacheableHeaders() http.Header {
	h := c.setHeaders()
	switch {
	case c.credentialed():
	case c.ownAuthentication: // Vary cannot name credentials that we do not know
		h["Cache-Control"] = ownCacheOnly
	default:
		h["Cache-Control"] = revalidate
	}
	if outer := h["Vary"]; outer != nil {
		h["Vary"] = append(outer, vary...)
	} else {
		h["Vary"] = vary
	}
	return h
}

// sendJSON sends a small answer that is made for this request alone.
func (c *call) sendJSON(status int, value any) error {
	// Messages quote what clients sent, which need not be UTF-8.
	body, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	body = append(body, '\n')
	c.setHeaders().Set("Content-Length", strconv.Itoa(len(body)))
	c.w.WriteHeader(status)
	c.sendBody(body)
	return nil
}

func (c *call) sendNoContent() error {
	c.setHeaders().Del("Content-Type")
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}

// sendBody drops the error of a write, since a client that has gone cannot be told.
func (c *call) sendBody(body []byte) {
	if c.r.Method != http.MethodHead {
		_, _ = c.Write(body)
	}
}

// sendStream calls setHeaders only once write has something to send, so that a failure before then is an ordinary error.
func (c *call) sendStream(setHeaders func(), write func(io.Writer) error) error {
	started := false
	err := write(writerFunc(func(p []byte) (int, error) {
		if !started {
			started = true
			setHeaders()
		}
		return c.Write(p)
	}))
	if err != nil && started {
		panic(http.ErrAbortHandler) // so that a part cannot pass for the whole
	}
	return err
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
