package httpbridge

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// idToChange returns the id in the path, if the caller may change it.
func idToChange(c *call) (string, error) {
	id := strings.TrimPrefix(c.path, "/skills/")
	switch {
	case c.grant.MayChange(id):
		return id, skill.ValidateID(id)
	case c.grant.PublishPrefix == "":
		return "", refusalf(http.StatusForbidden, "this token may only read; make one that may publish with: skillnode token add NAME --publish ID-PREFIX")
	}
	return "", refusalf(http.StatusForbidden, "this token may change only ids that start with %q", c.grant.PublishPrefix)
}

func (b *bridge) putSkill(c *call) error {
	id, err := idToChange(c)
	if err != nil {
		return err
	}
	lease, err := parseLease(c.r.URL.RawQuery)
	if err != nil {
		return err
	}
	ref := node.Ref{ID: id, Publisher: b.node.PeerID(), Private: true}
	status := http.StatusOK
	if _, err := b.node.Get(ref); err != nil {
		status = http.StatusCreated
	}
	limit := bodyLimit{4 * skill.MaxDescriptorSize, "1 MiB for a descriptor, or 4 MiB with its indentation"}
	if err := b.withBody(c, limit, func(body []byte) error { return b.publish(c, id, body, lease) }); err != nil {
		return err
	}
	s, err := b.node.Get(ref)
	if err != nil { // it was stored, and has been withdrawn already
		return b.sendNoContent(c)
	}
	return b.sendJSON(c, status, b.presenterFor(c, expansion{}).entry(s))
}

func (b *bridge) publish(c *call, id string, body []byte, lease time.Duration) error {
	if len(body) > smallSize {
		parsers := b.capacityFor(c).parsers
		if !parsers.take(c.r.Context()) {
			return errBusy("large request bodies")
		}
		defer parsers.give()
	}
	doc, err := skill.Parse(body)
	if err != nil {
		return err
	}
	if err := checkOnlyID(doc, id); err != nil {
		return err
	}
	return b.node.PublishFor(lease, doc)
}

// checkOnlyID keeps a caller from publishing, in the body, an id that it could not name in the path.
func checkOnlyID(doc skill.Document, id string) error {
	var member, found string
	switch doc := doc.(type) {
	case *skill.Descriptor:
		member, found = "/id", doc.ID
	case *skill.Index:
		if count := len(doc.Skills); count != 1 {
			return invalid("/skills", "one entry", strconv.Itoa(count), "the index has %d entries; send one index for each id", count)
		}
		member, found = "/skills/0/id", doc.Skills[0].ID
	}
	if found != id {
		return invalid(member, id, found, "the body has the id %q, and the path has %q; make them the same", found, id)
	}
	return nil
}

func parseLease(rawQuery string) (time.Duration, error) {
	p, err := parameters(rawQuery, "lease")
	text, given := p["lease"]
	if !given {
		return 0, err
	}
	lease, err := time.ParseDuration(text)
	if err != nil || lease <= 0 {
		return 0, badParameter("lease", "a positive duration with a unit, such as 90s or 1h, or left out for no end", text)
	}
	return lease, nil
}

func (b *bridge) deleteSkill(c *call) error {
	id, err := idToChange(c)
	if err != nil {
		return err
	}
	if err := b.node.Withdraw(id); err != nil {
		return err
	}
	return b.sendNoContent(c)
}
