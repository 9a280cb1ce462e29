package catalog

import (
	"errors"
	"fmt"
	"slices"

	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// MaxText is the length in bytes of the longest search text.
const MaxText = 8 << 10

// The errors of Find.
var (
	// ErrBadQuery is wrapped in a message that says what is wrong.
	ErrBadQuery = errors.New("bad query")
	// ErrClosed answers a query that has text, after Close.
	ErrClosed = errors.New("the node is closed")
)

func check(q listing.Query) error {
	switch {
	case q.Type != "" && typeIndex(q.Type) < 0:
		return fmt.Errorf("%w: unknown type %.64q; use one of %q", ErrBadQuery, q.Type, skill.Types())
	case q.Limit < 0:
		return fmt.Errorf("%w: limit %d is negative; leave it out to list everything", ErrBadQuery, q.Limit)
	case len(q.Text) > MaxText:
		return fmt.Errorf("%w: search text of %d bytes is over the limit of 8 KiB", ErrBadQuery, len(q.Text))
	}
	return nil
}

// filter is the part of a query that one skill passes or fails by itself.
type filter struct {
	kind               skill.Type
	id, tag, publisher string
	verified           bool
	test               *Test // a pointer, so that filters compare
}

func filterOf(q listing.Query) filter {
	return filter{kind: q.Type, id: q.ID, tag: tagKey(q.Tag), publisher: q.Publisher, verified: q.Verified}
}

// PassesFilters reports whether a record has the type, id, tag and publisher that a query asks for.
func PassesFilters(q listing.Query, p listing.Publisher, r *tree.Record) bool {
	f := filterOf(q)
	return f.accepts(item{Record: r, Publisher: &p})
}

func (f *filter) accepts(s item) bool {
	return s.Record != nil &&
		(f.publisher == "" || isNamed(s.Publisher, f.publisher)) &&
		(!f.verified || s.Publisher.VerifiedOrigin != "") &&
		(f.test == nil || (*f.test)(s.Publisher.PeerID, s.Record)) &&
		(f.kind == "" || s.CapabilityType == f.kind) &&
		(f.id == "" || s.ID == f.id) &&
		(f.tag == "" || slices.ContainsFunc(s.Tags, func(tag string) bool { return tagKey(tag) == f.tag }))
}
