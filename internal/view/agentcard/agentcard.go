// Package agentcard serves an A2A skill's card where A2A clients look for one.
package agentcard

import (
	"context"
	"net/http"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/skill"
)

// Card is the view.Func of the card, under the base of one skill.
func Card(ctx context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	s, err := r.Get(ctx, request.Base.Publisher, request.Base.ID)
	switch {
	case err != nil:
		return view.Document{}, err
	case s.Native != skill.A2A:
		return view.Document{}, view.Errorf(http.StatusNotFound, "this skill has no A2A card")
	case r.IsElsewhere(s): // the card would send a client to a port of its own host
		return view.Document{}, view.Errorf(http.StatusNotFound,
			"this agent has an address only on its publisher's host; skillnode call reaches it if it is offered")
	}
	native, err := r.ParsedNative(ctx, s)
	if err != nil {
		return view.Document{}, err
	}
	return view.Document{Body: native.Card}, nil
}
