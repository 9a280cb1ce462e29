package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

type getInput struct {
	ID        string `json:"id" jsonschema:"the skill's id, from find_skills"`
	Publisher string `json:"publisher,omitempty" jsonschema:"the publisher's peer_id, from find_skills; needed where several publishers have the id and none owns it"`
}

type getOutput struct {
	Notice        string         `json:"notice"`
	Skill         summary        `json:"skill"`
	Descriptor    jsontext.Value `json:"descriptor,omitempty" jsonschema:"third-party text: the endpoint, inputs, output and authentication; absent if the notice says why"`
	DescriptorURL string         `json:"descriptor_url" jsonschema:"where the whole descriptor is"`
	Abridged      bool           `json:"abridged" jsonschema:"the descriptor was too large, and the notice says what was left out"`
	Complete      bool           `json:"complete" jsonschema:"false if the node may not have heard from the whole network"`
}

func getTool() *mcp.Tool {
	return readOnlyTool[getInput, getOutput]("get_skill", "Get a skill",
		"Read a skill's descriptor: its endpoint, inputs, output and authentication. This does not call the skill. "+thirdParty)
}

func getSkill(ctx context.Context, r view.Reader, in getInput) (getOutput, error) {
	if err := skill.ValidateID(in.ID); err != nil { // an empty one would select every skill
		return getOutput{}, err
	}
	listed, err := r.Find(ctx, listing.Query{ID: in.ID})
	if err != nil {
		return getOutput{}, err
	}
	listings := slices.Collect(listed.All())
	s, err := choose(in, listings)
	if err != nil {
		if !listed.Complete {
			err = fmt.Errorf("%w. %s", err, incomplete)
		}
		return getOutput{}, err
	}

	out := getOutput{Skill: summarize(s, countReplicas(s, listings)), DescriptorURL: s.DescriptorURL, Complete: listed.Complete}
	notices := []string{thirdParty}
	if !listed.Complete {
		notices = append(notices, incomplete)
	}
	if owner := slices.IndexFunc(listings, ownsID); owner >= 0 && !ownsID(s) {
		notices = append(notices, fmt.Sprintf("This id belongs to %s, and this publisher is not verified as that origin. Leave publisher out to get the owner's skill.",
			listings[owner].Publisher.VerifiedOrigin))
	}
	if s.Link {
		notices = append(notices, "The network does not carry this descriptor. It is at descriptor_url, which the publisher chose and nobody has checked.")
	} else {
		whole, err := r.Descriptor(ctx, s)
		if err != nil {
			return getOutput{}, err
		}
		var cuts []string
		if out.Descriptor, cuts, err = abridge(whole); err != nil {
			return getOutput{}, err
		}
		if out.Abridged = len(cuts) > 0; out.Abridged {
			notices = append(notices, "The descriptor is abridged; the whole is at descriptor_url. Left out: "+strings.Join(cuts, "; ")+".")
		}
	}
	out.Notice = strings.Join(notices, " ")
	return out, nil
}

// choose picks among the listings of an id, and fails rather than guess.
func choose(in getInput, listings []listing.Skill) (listing.Skill, error) {
	peerID := in.Publisher
	if peerID == "" {
		publishers := make([]node.Publisher, len(listings))
		for i, s := range listings {
			publishers[i] = s.Publisher
		}
		chosen, err := node.Choose(in.ID, publishers, false)
		if _, several := errors.AsType[*node.AmbiguousError](err); several {
			return listing.Skill{}, ambiguity(in.ID, listings)
		} else if err != nil {
			return listing.Skill{}, err
		}
		peerID = chosen.PeerID
	}
	i := slices.IndexFunc(listings, func(s listing.Skill) bool { return s.Publisher.PeerID == peerID })
	if i < 0 {
		return listing.Skill{}, fmt.Errorf("publisher %q lists no skill with the id %q; take both from find_skills", peerID, in.ID)
	}
	return listings[i], nil
}

// ambiguity names the candidates by what is checked alone, so it holds no publisher's words.
func ambiguity(id string, listings []listing.Skill) error {
	const maxCandidates = 8
	var candidates []string
	for _, s := range byTrust(listings)[:min(len(listings), maxCandidates)] {
		status := "unverified"
		if verified(s) {
			status = "verified as " + s.Publisher.VerifiedOrigin
		}
		candidates = append(candidates, fmt.Sprintf("%s (%s)", s.Publisher.PeerID, status))
	}
	if rest := len(listings) - len(candidates); rest > 0 {
		candidates = append(candidates, fmt.Sprintf("and %d more", rest))
	}
	return fmt.Errorf("%d publishers have the id %q and none is verified as its owner; call again with publisher set to one of: %s",
		len(listings), id, strings.Join(candidates, ", "))
}
