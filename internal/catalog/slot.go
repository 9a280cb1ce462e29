package catalog

import (
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// scope names a layer of records, and the view that reaches as far as that layer.
type scope int

const (
	publicScope scope = iota
	privateScope
	scopes
)

func viewOf(private bool) scope {
	if private {
		return privateScope
	}
	return publicScope
}

func layerOf(r *tree.Record) scope { return viewOf(r.Access == skill.Private) }

// layers holds what one publisher has under one id. Either record may be nil.
type layers [scopes]*tree.Record

// seenIn returns the record that a view shows, or nil.
func (l layers) seenIn(view scope) *tree.Record {
	if r := l[view]; r != nil {
		return r
	}
	return l[publicScope]
}

func (l layers) equal(other layers) bool {
	return sameRecord(l[publicScope], other[publicScope]) && sameRecord(l[privateScope], other[privateScope])
}

func sameRecord(a, b *tree.Record) bool {
	return a == b || a != nil && b != nil && a.Equal(b)
}

// slot is one place in the list: an id of a publisher.
type slot struct {
	id    string
	owner *publisher
	layers
}

// set replaces the records. The id is taken anew, or it would keep their old page alive.
func (s *slot) set(l layers) {
	s.layers = l
	if r := l.seenIn(privateScope); r != nil {
		s.id = r.ID
	}
}

// itemIn returns what a view shows in this place. Its Record is nil if that is nothing.
func (s *slot) itemIn(view scope) item { return item{s.seenIn(view), s.owner.info} }

// publisher is the part that all of a publisher's slots share, so neither a renewal nor presence touches them.
type publisher struct {
	facet
	info        *listing.Publisher
	indexedInfo *listing.Publisher // info as the text index knows it, under that index's lock
	lot         uint64             // its place among replicas that rank the same
}

// position returns a slot that holds nothing, for seeking to where the named one would be.
func position(id, publisherID string) *slot {
	return &slot{id: id, owner: &publisher{info: &listing.Publisher{PeerID: publisherID}}}
}
