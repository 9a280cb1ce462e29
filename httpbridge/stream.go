package httpbridge

import (
	"bufio"
	"errors"
	"io"
	"net/http"
)

// stream writes a large list straight to the client, under the tag that was worked out for it.
func (b *bridge) stream(c *call, l list, a *answer) error {
	room := b.capacityFor(c)
	if err := room.streaming.begin(c, queueTime, room.downloads.tryTake); err != nil {
		return err
	}
	defer room.downloads.give()
	defer room.streaming.end(c)
	now := b.versionFor(c, l.renewals)
	s, err := l.snapshot(now.complete)
	if err != nil {
		return err
	}
	compress := acceptsGzip(c.r.Header)
	if now != a.madeAt || !b.isCurrent(c, now) { // the tag may be that of other bytes
		if a, _, err = b.prepare(s, compress); err != nil {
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
	if c.r.Method != http.MethodHead && b.writeOut(c, s, compress) != nil {
		panic(http.ErrAbortHandler) // so that part of a list cannot pass for the whole
	}
	return nil
}

func (b *bridge) writeOut(client io.Writer, s snapshot, compress bool) error {
	out := bufio.NewWriterSize(client, smallSize)
	write := func(w io.Writer) error {
		_, err := s.write(w)
		return err
	}
	if compress {
		return errors.Join(b.writeGzip(out, write), out.Flush())
	}
	return errors.Join(write(out), out.Flush())
}
