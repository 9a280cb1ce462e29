package httpbridge

import (
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/internal/view/ssp"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// idToChange returns the id in the path, if the caller may change it.
func idToChange(c *call) (string, error) {
	id := c.Vars["id"]
	switch {
	case c.grant.MayChange(id):
		return id, skill.ValidateID(id)
	case c.grant.PublishPrefix == "":
		return "", view.Errorf(http.StatusForbidden, "this token may only read; make one that may publish with: skillnode token add NAME --publish ID-PREFIX")
	}
	return "", view.Errorf(http.StatusForbidden, "this token may change only ids that start with %q", c.grant.PublishPrefix)
}

func putSkill(c *call) error {
	id, err := idToChange(c)
	if err != nil {
		return err
	}
	lease, err := parseLease(c.Query)
	if err != nil {
		return err
	}
	ref := node.Ref{ID: id, Publisher: c.node.PeerID(), Private: true}
	status := http.StatusOK
	if _, err := c.node.Get(ref); err != nil {
		status = http.StatusCreated
	}
	err = withBody(c, 4*skill.MaxDescriptorSize, "1 MiB for a descriptor, or 4 MiB with its indentation",
		func(body []byte) error { return publish(c, id, body, lease) })
	if err != nil {
		return err
	}
	s, err := c.node.Get(ref)
	if err != nil { // it was stored, and has been withdrawn already
		return c.sendNoContent()
	}
	return c.sendJSON(status, c.reader().WithURL(s).Entry)
}

func publish(c *call, id string, body []byte, lease time.Duration) error {
	if len(body) > smallSize {
		release, err := c.limits.parsers.Take(c.r.Context(), 1)
		if err != nil {
			return err
		}
		defer release()
	}
	// A descriptor or an index has other members, so neither can pass for this.
	var both view.NativeSkill
	if err := json.Unmarshal(body, &both, json.RejectUnknownMembers(true)); err == nil && both.Descriptor != nil {
		d, err := skill.ParseDescriptor(both.Descriptor)
		if err != nil {
			return err
		}
		if err := checkOnlyID(d, id); err != nil {
			return err
		}
		return door.Of(c.node).Publish(d, append([]byte{}, both.Native...), lease, c.token) // one that is left out is an error
	}
	doc, err := skill.Parse(body)
	if err != nil {
		return err
	}
	if err := checkOnlyID(doc, id); err != nil {
		return err
	}
	return door.Of(c.node).Publish(doc, nil, lease, c.token)
}

// checkOnlyID keeps a caller from publishing, in the body, an id that it could not name in the path.
func checkOnlyID(doc skill.Document, id string) error {
	var member, found string
	switch doc := doc.(type) {
	case *skill.Descriptor:
		member, found = "/id", doc.ID
	case *skill.Index:
		if count := len(doc.Skills); count != 1 {
			return view.Invalid("/skills", "one entry", strconv.Itoa(count), "the index has %d entries; send one index for each id", count)
		}
		member, found = "/skills/0/id", doc.Skills[0].ID
	}
	if found != id {
		return view.Invalid(member, id, found, "the body has the id %q, and the path has %q; make them the same", found, id)
	}
	return nil
}

func parseLease(rawQuery string) (time.Duration, error) {
	p, err := ssp.Parameters(rawQuery, "lease")
	text, given := p["lease"]
	if !given {
		return 0, err
	}
	lease, err := time.ParseDuration(text)
	if err != nil || lease <= 0 {
		return 0, ssp.BadParameter("lease", "a positive duration with a unit, such as 90s or 1h, or left out for no end", text)
	}
	return lease, nil
}

func deleteSkill(c *call) error {
	id, err := idToChange(c)
	if err != nil {
		return err
	}
	if err := door.Of(c.node).Withdraw(id, c.token); err != nil {
		return err
	}
	return c.sendNoContent()
}
