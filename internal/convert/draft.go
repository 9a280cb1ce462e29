package convert

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/skill"
)

// maxDescription leaves room in an entry for its other members and its tags.
const maxDescription = skill.MaxEntrySize * 3 / 4

// Draft is a skill as a source describes it. It lacks an id and an access level.
type Draft struct {
	skill.Descriptor
	Source  *Source
	Origin  string   // what it belongs to: one service in one source, or a registry's server
	Item    string   // its own name there
	Release *Release // set for a registry's server

	wholeInput value // the input schema, where Inputs cannot say all of it
	endpoint   address
	secrets    secrets
	ordinal    int    // which of the items of that name it is
	service    string // the name of the server or agent
}

// serviceOrigin includes the flags, so that one file can be imported for two deployments.
func (b *Batch) serviceOrigin(src *Source, service string) string {
	origin := fingerprint(src.Location, service, strip(src.target.Endpoint).url, src.target.Prefix)
	b.Origins[origin] = true
	return origin
}

// calledAt sets the endpoint, and the authentication that it and the source ask for.
func (d *Draft) calledAt(endpoint address, transport string, auths []skill.Auth) {
	d.endpoint = endpoint
	d.secrets = slices.Concat(d.secrets, endpoint.secrets)
	d.Auth = allOf(slices.Concat(auths, endpoint.auths()))
	d.Endpoint = skill.Endpoint{URL: endpoint.url, Method: "POST", ContentType: "application/json"}
	transport = strings.ToLower(transport)
	switch transport {
	case "":
		return
	case "sse": // the stream that it opens names the URL to post to
		d.Endpoint.Method, d.Endpoint.ContentType = "GET", ""
	case "grpc":
		d.Endpoint.ContentType = "application/grpc"
	}
	d.Tags = append(d.Tags, "transport:"+transport)
}

func (b *Batch) addDraft(d Draft) {
	if len(d.Description) > maxDescription {
		d.Description = clip(d.Description, maxDescription)
		b.note(d.Source, d.Item, fmt.Sprintf("its description was cut to %d KiB", maxDescription>>10))
	}
	d.Tags = withoutRepeats(d.Tags)
	d.Protocol.Version = string(skill.BaseEdition)
	d.CapabilityType = cmp.Or(d.Source.target.Type, d.CapabilityType)
	d.Provider.Name = cmp.Or(d.Provider.Name, d.service, d.endpoint.host)
	b.drafts = append(b.drafts, d)
}

func withoutRepeats(texts []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(texts, func(text string) bool {
		repeated := seen[text]
		seen[text] = true
		return repeated
	})
}

// Slot is the same for every version of one skill in one source.
func (d Draft) Slot() string { return fingerprint(d.Origin, d.Item, strconv.Itoa(d.ordinal)) }

// IsTool tells an MCP tool, of which an endpoint has only one of each name.
func (d Draft) IsTool() bool { return d.Release == nil && d.Tags[0] == "mcp" }

// arrange drops repeats, numbers the drafts that share a name in one source,
// and leaves them in an order that the names and order of the sources decide last.
func arrange(drafts []Draft) []Draft {
	byContent := func(a, b Draft) int {
		if a.Item != b.Item {
			return cmp.Compare(a.Item, b.Item)
		}
		return cmp.Or(bytes.Compare(a.JSON(), b.JSON()), bytes.Compare(a.wholeInput, b.wholeInput))
	}
	slices.SortFunc(drafts, func(a, b Draft) int {
		return cmp.Or(byContent(a, b), cmp.Compare(a.Source.Digest, b.Source.Digest), cmp.Compare(a.Source.Location, b.Source.Location))
	})
	drafts = slices.CompactFunc(drafts, func(a, b Draft) bool {
		return byContent(a, b) == 0 && (a.IsTool() || a.Origin == b.Origin || a.Source.Digest != "" && a.Source.Digest == b.Source.Digest)
	})
	sameName := map[[2]string]int{}
	for i, d := range drafts {
		name := [2]string{d.Origin, d.Item}
		drafts[i].ordinal = sameName[name]
		sameName[name]++
	}
	return drafts
}

// Render returns the skill under that id. With no access, it is restricted if it needs authentication, and else public.
func (d Draft) Render(id string, access skill.Access) (Skill, error) {
	d.ID, d.Access = id, access
	if access == "" {
		d.Access = skill.Restricted
		if d.Auth.Type == noAuth {
			d.Access = skill.Public
		}
	}
	encoded, err := skill.Encode(&d.Descriptor)
	if err != nil {
		return Skill{}, err
	}
	known := slices.Concat(d.secrets, d.Source.secrets)
	var members builder
	for name, member := range value(encoded).members() {
		// These two have had their credentials taken out, and must not lose more.
		if name != "id" && name != "endpoint" {
			member = known.clean(member)
		}
		members.member(name, member)
		if name == "inputs" && d.wholeInput != nil {
			members.member("input_schema", known.clean(d.wholeInput))
		}
	}
	text := jsontext.Value(members.object())
	if _, err := skill.ParseDescriptor(text); err != nil {
		return Skill{}, fmt.Errorf("it makes no valid descriptor: %w", err)
	}
	return Skill{ID: id, Access: d.Access, Descriptor: text}, nil
}
