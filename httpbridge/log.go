package httpbridge

import (
	"bufio"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/view/ssp"
	"github.com/skillnode/skillnode/node"
)

// maxLastEvents bounds what a request for the end of the log holds in memory.
const maxLastEvents = 10_000

func lastOf(events iter.Seq[node.LogEntry], count int) iter.Seq[node.LogEntry] {
	var last []node.LogEntry
	for e := range events {
		last = append(last[max(0, len(last)+1-count):], e)
	}
	return slices.Values(last)
}

func getLog(c *call) error {
	p, err := ssp.Parameters(c.Query, "since", "id", "member", "last")
	if err != nil {
		return err
	}
	q := node.LogQuery{ID: p["id"], Member: p["member"]}
	if text, given := p["since"]; given {
		if q.Since, err = time.Parse(time.RFC3339, text); err != nil {
			return ssp.BadParameter("since", "a time such as 2030-01-31T12:00:00Z", text)
		}
	}
	events := c.node.Log(q)
	if text, given := p["last"]; given {
		count, err := strconv.Atoi(text)
		if err != nil || count < 1 || count > maxLastEvents {
			return ssp.BadParameter("last", fmt.Sprint("a whole number from 1 to ", maxLastEvents), text)
		}
		events = lastOf(events, count)
	}
	setHeaders := func() { c.setHeaders().Set("Content-Type", "application/x-ndjson") }
	setHeaders() // for a log with no event
	return c.sendStream(setHeaders, func(w io.Writer) error {
		out := bufio.NewWriterSize(w, smallSize)
		for e := range events {
			line, _ := json.Marshal(e) // it was read from JSON
			if _, err := out.Write(append(line, '\n')); err != nil {
				return err
			}
		}
		return out.Flush()
	})
}
