package convert

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/serverjson"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// maxDescription leaves room in an entry for its other members and its tags.
const maxDescription = skill.MaxEntrySize * 3 / 4

// Draft is a skill as a source describes it. It lacks an id, and its access is the default.
type Draft struct {
	skill.Descriptor
	Source  *Source
	Origin  string   // what it belongs to: one service in one source, or a registry's server
	Item    string   // its own name there
	Release *Release // set for a registry's server

	native     skill.Native
	endpoint   address
	needs      auth
	formerHost string // what the first release made its id of
	ordinal    int    // which of the items of that name it is
	service    string // the name of the server or agent
}

func (b *Batch) serviceOrigin(d Draft) string {
	origin := d.OriginAt(strip(d.Source.target.Endpoint, isCredential).url)
	b.Origins[origin] = !d.Source.partial
	return origin
}

// OriginAt returns the origin that a tool or an A2A skill has when its target
// has that endpoint. Options count, so that one file can be imported for two deployments.
func (d Draft) OriginAt(endpoint string) string {
	return fingerprint(d.Source.key, d.service, endpoint, d.Source.target.Prefix)
}

// calledAt sets the endpoint and the authentication.
func (d *Draft) calledAt(w way) {
	d.endpoint, d.needs = w.at, allOf(w.auths)
	d.Auth = d.needs.Auth
	d.Endpoint = skill.Endpoint{URL: w.at.url, Method: "POST", ContentType: "application/json"}
	switch w.transport {
	case "":
		return
	case string(serverjson.SSE): // the stream that it opens names the URL to post to
		d.Endpoint.Method, d.Endpoint.ContentType = "GET", ""
	case "grpc":
		d.Endpoint.ContentType = "application/grpc"
	}
	d.Tags = append(d.Tags, "transport:"+w.transport)
}

// noteAddress tells the user how to publish what was masked in a URL.
func (b *Batch) noteAddress(src *Source, at address) {
	if at.masked != nil {
		b.note(src, "", "its endpoint has placeholders for parts of its URL, which may be secret; to publish them, name the URL as its endpoint")
	}
}

func (b *Batch) addDraft(d Draft) {
	if len(d.Description) > maxDescription {
		d.Description = clip(d.Description, maxDescription)
		b.note(d.Source, d.Item, fmt.Sprintf("its description was cut to %d KiB", maxDescription>>10))
	}
	if d.needs.unknown {
		b.note(d.Source, d.Item, "its authentication was not understood in full, so it is custom")
	}
	d.Access = skill.Restricted
	if d.Auth.Type == noAuth {
		d.Access = skill.Public
	}
	if entry := d.Source.target.Name; entry != "" && len(entry) <= maxTagSize { // so that a search finds it by that name
		d.Tags = append(d.Tags, entry)
	}
	d.Tags = withoutRepeats(d.Tags)
	d.Protocol.Version = string(skill.BaseEdition)
	d.CapabilityType = cmp.Or(d.Source.target.Type, d.CapabilityType)
	d.Provider.Name = cmp.Or(d.Provider.Name, d.service, d.endpoint.host, d.Source.target.Name, d.Item)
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
		return cmp.Or(bytes.Compare(a.JSON(), b.JSON()), bytes.Compare(a.native.Tool, b.native.Tool),
			cmp.Compare(a.Stem(), b.Stem()), cmp.Compare(a.Source.Access(), b.Source.Access()))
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

// Render returns the skill under that id, and with that access unless it is empty.
func (d Draft) Render(id string, access skill.Access) (*source.Skill, error) {
	d.ID, d.Access = id, cmp.Or(access, d.Access)
	s, err := skillOf(&d.Descriptor)
	if err != nil {
		return nil, err
	}
	s.Native, err = json.Marshal(d.native)
	if err != nil {
		return nil, fmt.Errorf("it makes no valid native description: %w", err)
	}
	if len(s.Native) > skill.MaxNativeSize || value(s.Native).tooLarge() {
		return nil, errTooLarge
	}
	return s, nil
}

// skillOf validates a descriptor.
func skillOf(d *skill.Descriptor) (*source.Skill, error) {
	var parsed []*source.Skill
	text, err := skill.Encode(d)
	if err == nil {
		parsed, err = source.Parse(text)
	}
	if err != nil {
		return nil, fmt.Errorf("it makes no valid descriptor: %w", err)
	}
	parsed[0].Provider = skill.Provider{} // or a node would take one server's or author's name as its own
	return parsed[0], nil
}
