package httpbridge

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
)

// maxPreparedSize is about 10,000 entries. A longer list is written out anew for each reader.
const maxPreparedSize = 4 << 20

// version says when an answer was made. It is current while the node's version is the same.
type version struct {
	revision uint64
	renewals bool // the revision counts them, as the answer shows their times
	complete bool
}

func (b *bridge) versionFor(c *call, renewals bool) version {
	return version{complete: b.node.Complete(), revision: b.node.Revision(c.grant.Private, renewals), renewals: renewals}
}

func (b *bridge) isCurrent(c *call, v version) bool { return v == b.versionFor(c, v.renewals) }

// A list is a parsed request for entries.
type list struct {
	renewals bool
	snapshot func(complete bool) (snapshot, error)
}

// A snapshot is a list at one moment. It has either whole or write.
type snapshot struct {
	whole []byte
	// write reports whether the same request would get the same bytes until the version moves.
	write func(io.Writer) (lasting bool, err error)
	// live marks one that reads the node as it writes, so two writes may differ.
	live bool
}

// sendList answers from prepared bytes where it can, without so much as parsing the query.
func (b *bridge) sendList(c *call, parse func(*call) (list, error)) error {
	key := answerKey{
		path: c.path, query: c.r.URL.RawQuery, base: c.base, private: c.grant.Private, credentialed: c.credentialed(),
		speaksSigned: c.speaksSigned, gzip: acceptsGzip(c.r.Header),
	}
	a := b.prepared.get(key)
	if a != nil && !b.isCurrent(c, a.madeAt) {
		a = nil
	}
	if a != nil && a.body != nil {
		return b.send(c, a)
	}
	l, err := parse(c)
	if err != nil {
		return err
	}
	if a == nil {
		if a, err = b.prepareOnce(c, key, l); err != nil {
			return err
		}
	}
	if a.body != nil {
		return b.send(c, a)
	}
	if b.sendIfUnchanged(c, a) {
		return nil
	}
	return b.stream(c, l, a)
}

// prepareOnce shares the work among callers who ask at one version. One who asks after a change never gets what was begun before it.
func (b *bridge) prepareOnce(c *call, key answerKey, l list) (*answer, error) {
	now := b.versionFor(c, l.renewals)
	made, err, _ := b.prepared.making.Do(fmt.Sprintf("%#v %v", key, now), func() (any, error) {
		if a := b.prepared.get(key); a != nil && a.madeAt == now {
			return a, nil
		}
		workers := b.capacityFor(c).workers
		if !workers.take(context.WithoutCancel(c.r.Context())) { // others may be waiting for this too
			return nil, errBusy("queries")
		}
		defer workers.give()
		s, err := l.snapshot(now.complete)
		if err != nil {
			return nil, err
		}
		a, lasting, err := s.prepare(key.gzip)
		if err != nil {
			return nil, err
		}
		if a.madeAt = now; lasting {
			b.prepared.put(key, a)
		}
		return a, nil
	})
	if err != nil {
		return nil, err
	}
	return made.(*answer), nil
}

func (s snapshot) prepare(compress bool) (a *answer, lasting bool, err error) {
	if s.whole != nil {
		return newAnswer(s.whole, etagOfBytes(s.whole), compress), true, nil
	}
	out := &spool{hash: sha256.New(), stopWhenFull: s.live}
	lasting, err = s.write(out)
	switch etag := etagOf(out.hash.Sum(nil)); {
	case out.full && s.live:
		return &answer{}, true, nil // all that is remembered is to stream it
	case err != nil:
		return nil, false, err
	case out.full:
		return &answer{etag: []string{etag}}, lasting, nil
	default:
		return newAnswer(bytes.Clone(out.kept.Bytes()), etag, compress), lasting, nil
	}
}

// spool hashes all that is written to it, and keeps it unless there is too much.
type spool struct {
	hash               hash.Hash
	kept               bytes.Buffer
	full, stopWhenFull bool
}

func (s *spool) Write(p []byte) (int, error) {
	if s.full = s.full || s.kept.Len()+len(p) > maxPreparedSize; !s.full {
		s.kept.Write(p)
	} else if s.kept = (bytes.Buffer{}); s.stopWhenFull {
		return 0, errors.New("too large to keep")
	}
	return s.hash.Write(p)
}

// stream writes a large list straight to the client, under the tag that was worked out for it.
func (b *bridge) stream(c *call, l list, a *answer) error {
	downloads := b.capacityFor(c).downloads
	if !downloads.take(c.r.Context()) {
		return errBusy("large answers")
	}
	defer downloads.give()
	now := b.versionFor(c, l.renewals)
	s, err := l.snapshot(now.complete)
	if err != nil {
		return err
	}
	compress := acceptsGzip(c.r.Header)
	if now != a.madeAt || !b.isCurrent(c, now) { // the tag may be that of other bytes
		if a, _, err = s.prepare(compress); err != nil {
			return err
		}
		if a.body != nil {
			return b.send(c, a)
		}
	}
	h := b.setCacheableHeaders(c)
	if a.etag != nil {
		h["Etag"] = a.etag
	}
	if compress {
		h["Content-Encoding"] = b.headers.gzip
	}
	if c.r.Method != http.MethodHead && s.writeTo(c, compress) != nil {
		panic(http.ErrAbortHandler) // so that part of a list cannot pass for the whole
	}
	return nil
}

func (s snapshot) writeTo(client io.Writer, compress bool) error {
	out := bufio.NewWriterSize(client, smallSize)
	write := func(w io.Writer) error {
		_, err := s.write(w)
		return err
	}
	if compress {
		return errors.Join(writeGzip(out, write), out.Flush())
	}
	return errors.Join(write(out), out.Flush())
}
