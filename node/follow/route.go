package follow

import (
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/internal/upstream/a2aclient"
	"github.com/skillnode/skillnode/internal/upstream/access"
	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/skill"
)

// A definition is the part of a native description that a call relies on.
type definition struct {
	name     string // of the tool, or the agent's skill
	text     []byte // the tool's JSON, or the card
	isAgent  bool
	readOnly bool
}

// definitionOf returns the zero value for what has none.
func definitionOf(native []byte) definition {
	var n skill.Native
	var tool struct {
		Name string `json:"name"`
	}
	if json.Unmarshal(native, &n) != nil {
		return definition{}
	}
	if n.Protocol == skill.A2A {
		return definition{name: n.Skill, text: n.Card, isAgent: true}
	}
	if json.Unmarshal(n.Tool, &tool) != nil {
		return definition{}
	}
	return definition{name: tool.Name, text: n.Tool, readOnly: call.EffectOf(n.Tool) == call.ReadOnly}
}

// A route leads from a published id to its server.
type route struct {
	line   *line // nil unless it is offered
	native []byte
	definition
}

// offerSkills gives the verdicts their audiences, and calls their routes.
func (s *Source) offerSkills(listings []*access.Listing) {
	owners, offers := map[*access.Listing]*follower{}, map[*access.Listing]upstream.Offer{}
	for i, f := range s.followers() {
		if f.runner != nil {
			owners[listings[i]] = f
			offers[listings[i]] = listings[i].Narrowed(s.offerOf(f), listings)
		}
	}
	hasPrivate := map[*access.Listing]bool{}
	for _, v := range s.verdicts {
		hasPrivate[v.Listing] = hasPrivate[v.Listing] || v.Access == skill.Private
	}
	routes := map[string]route{}
	for _, v := range s.verdicts {
		if !v.Published || !v.Callable {
			continue
		}
		routes[v.ID] = route{}
		f := owners[v.Listing]
		if f == nil {
			continue
		}
		r := route{line: f.runner.line, native: v.Native, definition: definitionOf(v.Native)}
		audience := offers[v.Listing].All
		if r.readOnly {
			audience = offers[v.Listing].ReadOnly
		}
		switch {
		case len(audience) == 0:
		case r.isAgent && hasPrivate[v.Listing] && v.Access != skill.Private:
			v.Trouble = "it is not offered, since a message to it could reach a private skill of the same agent"
		default:
			offer(v, audience, r.isAgent)
			routes[v.ID] = r
		}
	}
	s.routes.Store(&routes)
}

func offer(v *access.Verdict, audience upstream.Audience, isAgent bool) {
	offered := *v.Skill
	offered.OfferedTo = slices.Clone(audience)
	v.Skill = &offered
	if isAgent {
		v.Edit(a2aclient.Describe)
	}
}
