package httpbridge

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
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
func (b *bridge) sendList(c *call, query string, parse func(c *call, query string) (list, error)) error {
	key := answerKey{
		path: c.path, query: query, base: c.base, private: c.grant.Private, credentialed: c.credentialed(),
		offersSigned: c.offersSigned, gzip: acceptsGzip(c.r.Header),
	}
	a := b.prepared.get(key)
	if a != nil && !b.isCurrent(c, a.madeAt) {
		a = nil
	}
	if a != nil && a.body != nil {
		return b.send(c, a)
	}
	l, err := parse(c, query)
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
		a, lasting, err := b.prepare(s, key.gzip)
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

func (b *bridge) prepare(s snapshot, compress bool) (a *answer, lasting bool, err error) {
	if s.whole != nil {
		return b.newAnswer(s.whole, etagOfBytes(s.whole), compress), true, nil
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
		return b.newAnswer(bytes.Clone(out.kept.Bytes()), etag, compress), lasting, nil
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
