package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/choice"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

type getInput struct {
	ID        string `json:"id" jsonschema:"the skill's id, from find_skills"`
	Publisher string `json:"publisher,omitempty" jsonschema:"a peer_id or a member's name; needed where several publishers have the id"`
	File      string `json:"file,omitempty" jsonschema:"the path of one of an Agent Skill's files, from native.files, to read in place of the descriptor"`
	Offset    count  `json:"offset,omitempty" jsonschema:"with file, where to go on reading: the next_offset of the last part"`
}

type getOutput struct {
	Notice        string         `json:"notice"`
	Skill         summary        `json:"skill"`
	Descriptor    jsontext.Value `json:"descriptor,omitempty" jsonschema:"third-party text: how it is called, less what native says"`
	Native        jsontext.Value `json:"native,omitempty" jsonschema:"third-party text: the MCP server and tool, or the A2A card, with the real names to call, or the list of an Agent Skill's files; absent if it has none, or the notice says why"`
	File          *filePart      `json:"file,omitempty" jsonschema:"an Agent Skill's SKILL.md, or the file that was asked for"`
	DescriptorURL string         `json:"descriptor_url" jsonschema:"where the whole descriptor is"`
	Abridged      bool           `json:"abridged" jsonschema:"the descriptor or the native description was too large, and the notice says what was left out"`
	Complete      bool           `json:"complete" jsonschema:"false if the node may not have heard from the whole network"`
}

func getTool() jsontext.Value {
	return readOnlyTool[getInput, getOutput]("get_skill", "Get a skill",
		"Read a skill's descriptor: its endpoint, inputs, output and authentication; and its native description, if it is an MCP tool or an A2A skill. For an Agent Skill it gives the SKILL.md, and reads the other files. This does not call the skill. "+thirdParty)
}

func getSkill(ctx context.Context, r view.Caller, in getInput) (getOutput, error) {
	if err := skill.ValidateID(in.ID); err != nil { // an empty one would select every skill
		return getOutput{}, err
	}
	listed, err := listingsOf(ctx, r, in)
	if err != nil {
		return getOutput{}, err
	}
	listings := slices.Collect(listed.All())
	candidates, err := candidatesFor(ctx, r, in, listings)
	if err != nil {
		if !listed.Complete {
			err = fmt.Errorf("%w. %s", err, incomplete)
		}
		return getOutput{}, err
	}
	var s listing.Skill
	var whole []byte
	var part *filePart
	err = choice.Try(ctx, r.Check, candidates, func(next listing.Skill) (err error) {
		s = next
		switch {
		case in.File != "" || in.Offset != 0:
			part, err = readPart(ctx, r, s, cmp.Or(in.File, skill.InstructionsPath), int(in.Offset))
		case !s.Link:
			whole, err = r.Descriptor(ctx, s)
		}
		return err
	})
	if len(candidates) > 1 && in.Publisher == "" { // they are the id's owners, so they hold all its replicas, with what the checks found
		listings = candidates
	}
	others := otherReplicas(s, listings)
	if err != nil && in.Publisher != "" && len(others) > 0 {
		return getOutput{}, fmt.Errorf("%w. Other publishers list the same entry: %s", err, nameSome(others))
	} else if err != nil {
		return getOutput{}, err
	}

	out := getOutput{Skill: summarize(s, others), DescriptorURL: s.DescriptorURL, Complete: listed.Complete}
	notices := []string{thirdParty}
	if !listed.Complete {
		notices = append(notices, incomplete)
	}
	if owner := slices.IndexFunc(listings, choice.OwnsID); owner >= 0 && !choice.OwnsID(s) {
		notices = append(notices, fmt.Sprintf("This id belongs to %s, and this publisher is not verified as that origin. Leave publisher out to get the owner's skill.",
			listings[owner].Publisher.VerifiedOrigin))
	}
	if s.Publisher.OutOfReach {
		notices = append(notices, "This skill is host-only: it can be called only on its publisher's host, which is not this node.")
	}
	if part != nil {
		out.File, out.Notice = part, strings.Join(append(notices, thirdPartyFile), " ")
		return out, nil
	}
	if s.Link {
		notices = append(notices, "The network does not carry this descriptor. It is at descriptor_url, which the publisher chose and nobody has checked.")
	} else {
		var cuts []string
		if out.Descriptor, cuts, err = abridge(whole); err != nil {
			return getOutput{}, err
		}
		if out.Abridged = len(cuts) > 0; out.Abridged {
			notices = append(notices, "The descriptor is abridged; the whole is at descriptor_url. Left out: "+strings.Join(cuts, "; ")+".")
		}
	}
	if s.Native != "" && !s.Link {
		notices = append(notices, out.addNative(ctx, r, s)...)
	}
	if s.Native == skill.AgentSkills && !s.Link {
		notices = append(notices, out.addInstructions(ctx, r, s))
	}
	if s.Native == skill.A2A {
		out.Skill.InputSchema = inputSchema(ctx, r, s)
	}
	out.sayOnce()
	out.Notice = strings.Join(notices, " ")
	return out, nil
}

// addInstructions is addNative for an Agent Skill's SKILL.md.
func (out *getOutput) addInstructions(ctx context.Context, r view.Reader, s listing.Skill) (notice string) {
	var err error
	out.File, err = readPart(ctx, r, s, skill.InstructionsPath, 0)
	switch {
	case err == nil:
		return thirdPartyFile
	case s.Access == skill.Restricted:
		return "Its SKILL.md was not given. The skill is restricted: its files need a token, on its publisher's node or one that the publisher shares with."
	}
	return "Its SKILL.md cannot be had just now."
}

// addNative returns what to tell the model. The descriptor is of use alone, so a failure here is only a notice.
func (out *getOutput) addNative(ctx context.Context, r view.Reader, s listing.Skill) (notices []string) {
	var cuts []string
	whole, err := r.Native(ctx, s)
	if err == nil {
		out.Native, cuts, err = abridgeNative(whole)
	}
	switch {
	case err != nil:
		return []string{"Its native description cannot be had just now."}
	case len(cuts) > 0:
		out.Abridged = true
		return []string{"The native description is abridged; the whole is native.json, beside a bridge's descriptor.json. Left out: " + strings.Join(cuts, "; ") + "."}
	}
	return nil
}

// listingsOf returns every publisher's listing of the id. If those are incomplete and lack the named publisher, it asks for that one.
func listingsOf(ctx context.Context, r view.Reader, in getInput) (listing.Result, error) {
	all, err := r.Find(ctx, listing.Query{ID: in.ID})
	if err != nil || all.Complete || all.Len() == 0 || in.Publisher == "" || slices.ContainsFunc(slices.Collect(all.All()), in.names) {
		return all, err
	}
	if named, err := r.Find(ctx, listing.Query{ID: in.ID, Publisher: in.Publisher}); err == nil && named.Len() > 0 {
		return named, nil
	}
	return all, nil
}

func (in getInput) names(s listing.Skill) bool {
	return s.Publisher.PeerID == in.Publisher || strings.EqualFold(s.Publisher.Member, in.Publisher)
}

// candidatesFor returns the listings of an id that the caller may mean, and fails rather than guess.
func candidatesFor(ctx context.Context, r view.Reader, in getInput, listings []listing.Skill) ([]listing.Skill, error) {
	if in.Publisher != "" {
		named := slices.DeleteFunc(slices.Clone(listings), func(s listing.Skill) bool { return !in.names(s) })
		if len(named) == 0 {
			return nil, fmt.Errorf("publisher %q lists no skill with the id %q; take both from find_skills", in.Publisher, in.ID)
		}
		return choice.Order(named), nil
	}
	if len(listings) == 0 {
		return nil, fmt.Errorf("%w: no skill has the id %q", node.ErrNotFound, in.ID)
	}
	if candidates := choice.Candidates(listings, false); len(candidates) > 0 {
		return candidates, nil
	}
	listings = choice.Order(listings)
	choice.LiveFirst(ctx, r.Check, listings) // a model tends to take the first
	return nil, fmt.Errorf("%s and none is verified as its owner; call again with publisher set to one of: %s",
		choice.Dispute(in.ID, len(listings)), nameSome(byTrust(listings)))
}

// nameSome names the first publishers by what is checked alone, so it holds none of their words.
func nameSome(listings []listing.Skill) string {
	var names []string
	for _, s := range listings[:min(len(listings), maxOthers)] {
		status := "unverified"
		if verified(s) {
			status = "verified as " + s.Publisher.VerifiedOrigin
		}
		if s.Publisher.Member != "" {
			status = "the member " + s.Publisher.Member
		}
		if s.Publisher.OutOfReach {
			status += ", host-only"
		}
		names = append(names, fmt.Sprintf("%s (%s, %s)", s.Publisher.PeerID, status, s.Publisher.Presence))
	}
	if rest := len(listings) - len(names); rest > 0 {
		names = append(names, fmt.Sprintf("and %d more", rest))
	}
	return strings.Join(names, ", ")
}
