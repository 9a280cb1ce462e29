// Package probe reads a target: a saved description, a document at a URL, a
// live MCP server, or the tools of a command. No error of it holds a secret.
package probe

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/internal/upstream/mcpclient"
	"github.com/skillnode/skillnode/internal/upstream/remote"
	"github.com/skillnode/skillnode/skill"
)

const (
	requestTimeout  = 30 * time.Second
	documentTimeout = 2 * time.Minute // a dump may be large
	commandTimeout  = 2 * time.Minute // npx and uvx download on the first run
	readTimeout     = 30 * time.Minute
	maxPages        = 10_000
)

// ErrUnchanged says that a target answered exactly as it did the time before.
var ErrUnchanged = errors.New("it has not changed")

// ErrBusy says that a server did not list its tools while it had calls to answer. Its session is kept, since they would end with it.
var ErrBusy = errors.New("it is busy with calls")

var errTooManyPages = fmt.Errorf("it is over the limit of %d pages", maxPages)

// Error is a failed read. It keeps no cause, since that may hold a secret.
type Error struct {
	// Down says that nothing answered, or only that the server is out of order.
	Down bool
	// RetryAfter is how long the server asked to be left alone.
	RetryAfter time.Duration

	message string
}

func (e *Error) Error() string { return e.message }

// Read returns a target's one document, or each page of a registry. It calls
// progress, unless nil, with the number of a registry's pages read so far.
func Read(ctx context.Context, target upstream.Target, progress func(pages int)) ([]convert.Document, error) {
	r := Reader{Target: target, progress: progress}
	defer r.Close()
	return r.Read(ctx)
}

// Reader reads one target again and again. It remembers what the target turned
// out to be, and keeps an MCP session open. It is for one goroutine.
type Reader struct {
	Target upstream.Target
	// OnChange, unless nil, is called from another goroutine when an MCP server
	// announces a change, or may have made one unheard. It must not block.
	OnChange func()
	// ForCalls keeps a command running after a read.
	ForCalls bool

	progress       func(pages int)
	site           *site              // of a URL, from the first read on
	command        *mcpclient.Session // while it is kept
	needsHandshake bool               // the command ends at any other first message
	last           digest

	// Of the command's last start:
	stamp     string
	stderr    *tail
	announced loop.Signal // unless it is for calls, when OnChange hears of that
}

type digest = [sha256.Size]byte

// An answer is what a target said. An MCP server's is made into a document only if it is new.
type answer struct {
	digest    digest
	documents []convert.Document
	listing   *listing
}

// Read returns what the target says now. Its error is ErrUnchanged, ErrBusy or an *Error.
func (r *Reader) Read(ctx context.Context) ([]convert.Document, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	got, err := r.ask(ctx)
	if errors.Is(err, ErrBusy) {
		return nil, ErrBusy
	}
	if err == nil && got.digest == r.last {
		return nil, ErrUnchanged
	}
	if err == nil && got.listing != nil {
		got.documents = got.listing.documents()
	}
	if errors.Is(err, remote.ErrNoAnswer) && r.site != nil {
		r.site.disconnect() // HTTP/2 would go on using a connection that is dead
	}
	if err != nil {
		r.last = digest{}
		status, _ := errors.AsType[remote.StatusError](err)
		return nil, &Error{
			Down: remote.IsUnreachable(err) || status.Code >= 500, RetryAfter: status.RetryAfter,
			message: convert.NewSource(r.Target).Clean(err.Error()),
		}
	}
	r.last = got.digest
	return got.documents, nil
}

func (r *Reader) ask(ctx context.Context) (got answer, err error) {
	switch {
	case r.Target.Command != nil:
		return r.readCommand(ctx)
	case r.Target.URL == "":
		return readFile(r.Target.Path)
	case r.site == nil:
		r.site, err = newSite(r.Target, r.OnChange, r.progress)
		if err != nil {
			return answer{}, err
		}
	}
	return r.site.read(ctx)
}

// IsRegistry reports whether the target's URL has answered as an MCP registry.
func (r *Reader) IsRegistry() bool { return r.site != nil && r.site.registry }

// Session returns the MCP session of the last read, or nil. It stays the Reader's to close.
func (r *Reader) Session() *mcpclient.Session {
	if r.site != nil {
		return r.site.session
	}
	return r.command
}

// isOnlyBusy reports whether a failure to list may be due to the calls in flight, as with a server that does one thing at a time.
func isOnlyBusy(session *mcpclient.Session, err error) bool {
	status, _ := errors.AsType[remote.StatusError](err)
	_, refused := errors.AsType[mcpclient.RPCError](err)
	return session.IsInUse() && (errors.Is(err, remote.ErrNoAnswer) || status.Code == http.StatusTooManyRequests || refused)
}

// Close ends the session, the command and the connections. A later Read makes new ones.
func (r *Reader) Close() {
	r.stopCommand()
	if r.site != nil {
		r.site.close()
	}
}

func readFile(path string) (answer, error) {
	data, err := skill.ReadFile(path)
	if err != nil {
		return answer{}, err
	}
	doc, err := convert.Parse(data)
	return answer{digest: sha256.Sum256(data), documents: []convert.Document{doc}}, err
}
