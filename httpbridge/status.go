package httpbridge

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
)

// monitor answers the routes that say how the node is doing.
type monitor struct {
	node    *node.Node
	version string
	readers func() view.Readers
	views   []disputer
}

// A disputer is a view that leaves out the names over which publishers differ.
type disputer interface {
	Disputes(context.Context, *view.NodeReader) []node.Problem
}

// disputeWait keeps a status quick. What a view has yet to fetch by then shows in a later one.
const disputeWait = 500 * time.Millisecond

func (m monitor) getStatus(c *call) error {
	body := view.Status{Status: m.node.Status(c.grant.Private), Readers: m.readers(), Version: m.version, MayCall: c.mayCall}
	if c.grant.Owner {
		body.Problems = append([]node.Problem{}, m.node.Problems()...) // present even when empty
		body.Sources = m.node.Sources()
		body.Notes = m.node.Notes()
		body.Allowed, body.Blocked = door.Of(m.node).PublisherLists()
		for _, v := range m.views {
			ctx, cancel := context.WithTimeout(c.r.Context(), disputeWait)
			body.Notes = slices.Concat(body.Notes, v.Disputes(ctx, c.reader()))
			cancel()
		}
	}
	return c.sendJSON(http.StatusOK, body)
}

func (m monitor) getHealth(c *call) error {
	return c.sendJSON(http.StatusOK, map[string]string{"status": "ok"})
}

func (m monitor) getReadiness(c *call) error {
	if !m.node.Ready() {
		return view.Errorf(http.StatusServiceUnavailable, "the node has not yet synced with a peer; skillnode status says why").Because("not_ready")
	}
	return m.getHealth(c)
}

func getPresence(c *call) error {
	presence, err := c.reader().Check(c.r.Context(), c.Vars["peer"])
	if err != nil {
		return err
	}
	return c.sendJSON(http.StatusOK, view.Presence{Presence: presence})
}
