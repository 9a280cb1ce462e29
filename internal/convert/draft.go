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

// draft is a skill as a source describes it. It lacks an id and an access level.
type draft struct {
	skill.Descriptor
	wholeInput value // the input schema, where Inputs cannot say all of it

	src      *source
	endpoint address
	secrets  secrets

	origin  string   // what it belongs to: one service in one source, or a registry's server
	item    string   // its own name there
	ordinal int      // which of the items of that name it is
	service string   // the name of the server or agent
	release *release // set for a registry's server
}

// serviceOrigin includes the flags, so that one file can be imported for two deployments.
func (r *run) serviceOrigin(src *source, service string) string {
	origin := fingerprint(src.location, service, strip(r.opts.Endpoint).url, r.opts.Prefix)
	r.origins[origin] = true
	return origin
}

// calledAt sets the endpoint, and the authentication that it and the source ask for.
func (d *draft) calledAt(endpoint address, transport string, auths []skill.Auth) {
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

func (r *run) addDraft(d draft) {
	if len(d.Description) > maxDescription {
		d.Description = clip(d.Description, maxDescription)
		r.note(d.src, d.item, fmt.Sprintf("its description was cut to %d KiB", maxDescription>>10))
	}
	d.Tags = withoutRepeats(d.Tags)
	d.Protocol.Version = string(skill.BaseEdition)
	d.CapabilityType = cmp.Or(r.opts.Type, d.CapabilityType)
	d.Provider.Name = cmp.Or(d.Provider.Name, d.service, d.endpoint.host)
	r.drafts = append(r.drafts, d)
}

func withoutRepeats(texts []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(texts, func(text string) bool {
		repeated := seen[text]
		seen[text] = true
		return repeated
	})
}

// slot is the same for every version of one skill in one source.
func (d draft) slot() string { return fingerprint(d.origin, d.item, strconv.Itoa(d.ordinal)) }

// isTool tells an MCP tool, of which an endpoint has only one of each name.
func (d draft) isTool() bool { return d.release == nil && d.Tags[0] == "mcp" }

// arrange drops repeats, numbers the drafts that share a name in one source,
// and leaves them in an order that the names and order of the sources decide last.
func arrange(drafts []draft) []draft {
	byContent := func(a, b draft) int {
		if a.item != b.item {
			return cmp.Compare(a.item, b.item)
		}
		return cmp.Or(bytes.Compare(a.JSON(), b.JSON()), bytes.Compare(a.wholeInput, b.wholeInput))
	}
	slices.SortFunc(drafts, func(a, b draft) int {
		return cmp.Or(byContent(a, b), cmp.Compare(a.src.digest, b.src.digest), cmp.Compare(a.src.location, b.src.location))
	})
	drafts = slices.CompactFunc(drafts, func(a, b draft) bool {
		return byContent(a, b) == 0 && (a.isTool() || a.origin == b.origin || a.src.digest != "" && a.src.digest == b.src.digest)
	})
	sameName := map[[2]string]int{}
	for i, d := range drafts {
		name := [2]string{d.origin, d.item}
		drafts[i].ordinal = sameName[name]
		sameName[name]++
	}
	return drafts
}

// render returns the text of a valid descriptor file.
func (d draft) render(id string, access skill.Access) ([]byte, error) {
	d.ID, d.Access = id, access
	if access == "" {
		d.Access = skill.Restricted
		if d.Auth.Type == noAuth {
			d.Access = skill.Public
		}
	}
	encoded, err := skill.Encode(&d.Descriptor)
	if err != nil {
		return nil, err
	}
	known := slices.Concat(d.secrets, d.src.secrets)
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
		return nil, err
	}
	err = text.Indent(jsontext.WithIndent("  "))
	return append(text, '\n'), err
}
