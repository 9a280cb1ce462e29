package catalog_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

func TestASearchOfAPartOfTheIndexSaysSo(t *testing.T) {
	const size = 5000
	c := catalog.NewWithoutIndexer(t, time.Nanosecond)
	p, records := listing.Publisher{PeerID: "p"}, distinctRecords([]sample{{"tides", longText}}, size)
	update(c, p, nil, records)

	q := listing.Query{Text: "tides"}
	first := find(t, c, q)
	if first.Complete || !first.Fleeting || first.Total == 0 || first.Total == size {
		t.Fatalf("the first search gave %+v", first)
	}
	testkit.Eventually(t, func() error { return expectWhole(find(t, c, q), size) })

	update(c, p, records, privateRecords(size))
	same(t, "skills that were made private", find(t, c, q).Total, 0)
}

func TestPrivateSkillsMakeNoPublicSearchPartial(t *testing.T) {
	c := catalog.NewWithoutIndexer(t, time.Nanosecond)
	hidden := privateRecords(5000)
	update(c, listing.Publisher{PeerID: "p"}, nil, append(hidden[:2500:2500], record("open", "tides", "")))
	same(t, "at the start", expectWhole(find(t, c, listing.Query{Text: "tides"}), 1), nil)
	update(c, listing.Publisher{PeerID: "p"}, nil, hidden[2500:])
	same(t, "after a change", expectWhole(find(t, c, listing.Query{Text: "tides"}), 1), nil)
	same(t, "the owner's is complete", find(t, c, listing.Query{Text: "tides", Private: true}).Complete, false)
}

var longText = strings.Repeat("water ", 50)

func privateRecords(n int) []*tree.Record {
	records := distinctRecords([]sample{{"tides", longText}}, n)
	for _, r := range records {
		r.Access = skill.Private
	}
	return records
}

func expectWhole(r listing.Result, total int) error {
	if !r.Complete || r.Total != total {
		return fmt.Errorf("got %d of %d, complete: %v", r.Total, total, r.Complete)
	}
	return nil
}
