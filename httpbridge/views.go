package httpbridge

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"

	"golang.org/x/sync/singleflight"

	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/listing"
)

// maxPreparedSize is about 10,000 entries. A longer list is written out anew for each reader.
const maxPreparedSize = 4 << 20

var errTooLong = errors.New("the list is too long to keep")

// views serves the documents of every view.Func, and keeps lists ready to send until the node changes.
type views struct {
	node     *node.Node
	prepared *prepared
	making   singleflight.Group
}

// version says when a list was made. The list is current while the node's version is the same.
type version struct {
	revision uint64
	aspect   listing.Aspect // that the revision is of
	complete bool
}

func (v *views) version(c *call, aspect listing.Aspect) version {
	return version{complete: v.node.Complete(), revision: door.Of(v.node).Revision(aspect, c.grant.Private), aspect: aspect}
}

func (v *views) isCurrent(c *call, a *answer) bool {
	return a != nil && a.madeAt == v.version(c, a.madeAt.aspect)
}

// of returns the handler for a view. It answers from prepared bytes where it can, without calling the view.
func (v *views) of(render view.Func) handler {
	return func(c *call) error {
		key := answerKey{c.escapedPath, c.Query, c.baseURL(), c.OffersSigned, c.grant.Private, c.grant.Owner, c.credentialed(), acceptsGzip(c.r.Header)}
		a := v.prepared.get(key)
		current := v.isCurrent(c, a)
		if current && !a.streamed {
			return a.send(c)
		}
		var now [listing.Publishers + 1]version // before the view reads anything
		for aspect := range now {
			now[aspect] = v.version(c, listing.Aspect(aspect))
		}
		doc, err := render(c.r.Context(), c.reader(), c.Request)
		if err != nil {
			return err
		}
		if doc.ReadFile != nil {
			return sendFile(c, doc)
		}
		if doc.Write == nil {
			return v.prepareBody(key, doc).send(c)
		}
		if !current {
			if a, err = v.prepareList(c, key, now[doc.DependsOn], doc); err != nil {
				return err
			}
		}
		if a.streamed {
			return v.stream(c, a, doc)
		}
		return a.send(c)
	}
}

// prepareBody saves compressing a body again. It is kept under its own hash, so it cannot go stale.
func (v *views) prepareBody(asked answerKey, doc view.Document) *answer {
	sum := sha256.Sum256(doc.Body)
	key := answerKey{base: etagOf(sum[:]) + doc.ContentType, credentialed: asked.credentialed, gzip: asked.gzip}
	a := v.prepared.get(key)
	if a == nil {
		a = newAnswer(doc.ContentType, doc.Body, sum[:], key.gzip)
		v.prepared.put(key, a)
	}
	return a
}

// prepareList shares the work among callers who ask at one version. One who asks after a change never gets what was begun before it.
func (v *views) prepareList(c *call, key answerKey, now version, doc view.Document) (*answer, error) {
	made, err, _ := v.making.Do(fmt.Sprintf("%#v %v", key, now), func() (any, error) {
		if a := v.prepared.get(key); a != nil && a.madeAt == now {
			return a, nil
		}
		ctx, release, err := c.limits.startQuery(context.WithoutCancel(c.r.Context())) // others may be waiting for this too
		if err != nil {
			return nil, err
		}
		defer release()
		a, reusable, err := writeList(ctx, doc, key.gzip)
		if err != nil {
			return nil, err
		}
		a.madeAt = now
		if reusable && v.isCurrent(c, a) {
			v.prepared.put(key, a)
		}
		return a, nil
	})
	a, _ := made.(*answer)
	return a, err
}

// writeList hashes a list, and keeps its bytes unless it is long enough to stream.
func writeList(ctx context.Context, doc view.Document, compress bool) (a *answer, reusable bool, err error) {
	var kept []byte
	hash, tooLong := sha256.New(), false
	reusable, err = doc.Write(ctx, writerFunc(func(p []byte) (int, error) {
		tooLong = tooLong || len(kept)+len(p) > maxPreparedSize && !doc.NeverStream
		if !tooLong {
			kept = append(kept, p...)
		} else if doc.Unrepeatable { // its hash would be of no use
			return 0, errTooLong
		}
		return hash.Write(p)
	}))
	switch {
	case tooLong && doc.Unrepeatable:
		return &answer{streamed: true}, true, nil
	case err != nil:
		return nil, false, err
	case tooLong:
		return &answer{streamed: true, etag: []string{etagOf(hash.Sum(nil))}}, reusable, nil
	}
	return newAnswer(doc.ContentType, kept, hash.Sum(nil), compress), reusable, nil
}

// stream writes a long list straight to the client, under the tag that was worked out for it.
func (v *views) stream(c *call, tagged *answer, doc view.Document) error {
	if tagged.isHeldBy(c) {
		return tagged.send(c)
	}
	release, err := c.limits.downloads.Take(c.r.Context(), 1)
	if err != nil {
		return err
	}
	defer release()
	a := answer{contentType: doc.ContentType, gzipped: acceptsGzip(c.r.Header)}
	setHeaders := func() {
		if v.isCurrent(c, tagged) { // otherwise the view may have found other skills this time
			a.etag = tagged.etag
		}
		a.setHeaders(c)
	}
	if c.r.Method == http.MethodHead {
		setHeaders()
		return nil
	}
	return c.sendStream(setHeaders, func(client io.Writer) error {
		out := bufio.NewWriterSize(client, smallSize)
		err := encode(out, a.gzipped, func(w io.Writer) error {
			_, err := doc.Write(c.r.Context(), w)
			return err
		})
		if err != nil {
			return err
		}
		return out.Flush()
	})
}
