package importer

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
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
	twin    int      // which of the items of that name it is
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
	switch transport = strings.ToLower(transport); transport {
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
	seen := map[string]bool{}
	d.Tags = slices.DeleteFunc(d.Tags, func(tag string) bool {
		repeated := seen[tag]
		seen[tag] = true
		return repeated
	})
	d.Protocol.Version = string(skill.BaseEdition)
	d.CapabilityType = cmp.Or(r.opts.Type, d.CapabilityType)
	d.Provider.Name = cmp.Or(d.Provider.Name, d.service, d.endpoint.host)
	r.drafts = append(r.drafts, d)
}

// arrange puts drafts in an order that owes nothing to the order of their
// sources, drops exact repeats, and numbers those that share a name.
func arrange(drafts []draft) []draft {
	byName := func(a, b draft) int {
		return cmp.Or(cmp.Compare(a.src.location, b.src.location), cmp.Compare(a.origin, b.origin), cmp.Compare(a.item, b.item))
	}
	byContent := func(a, b draft) int {
		if order := byName(a, b); order != 0 {
			return order
		}
		return cmp.Or(bytes.Compare(a.JSON(), b.JSON()), bytes.Compare(a.wholeInput, b.wholeInput))
	}
	slices.SortFunc(drafts, byContent)
	drafts = slices.CompactFunc(drafts, func(a, b draft) bool { return byContent(a, b) == 0 })
	for i := 1; i < len(drafts); i++ {
		if byName(drafts[i-1], drafts[i]) == 0 {
			drafts[i].twin = drafts[i-1].twin + 1
		}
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
