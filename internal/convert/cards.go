package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/skill"
)

// addCard drafts one skill for each skill of an A2A agent card.
func (b *Batch) addCard(src *Source, raw value) {
	card := raw.object()
	agent := card["name"].text()
	origin := b.serviceOrigin(src, agent)
	endpoint, transport, reachable := cardInterface(raw)
	if !reachable {
		endpoint, reachable = parseAddress(src.target.Endpoint)
	} else if given, ok := parseAddress(src.target.Endpoint); ok && given.url != endpoint.url {
		b.note(src, agent, "the card has an address of its own, which was used in place of --endpoint")
	}
	provider := card["provider"].object()
	security := readSecurity(card)
	skills := card["skills"].items()
	if len(skills) == 0 {
		b.note(src, agent, "the card lists no skills")
	}

	for i, item := range skills {
		s := item.object()
		id := cmp.Or(s["id"].text(), s["name"].text(), item.text())
		switch {
		case id == "":
			b.skip(src, fmt.Sprint("skill ", i+1), "it has neither id nor name")
			continue
		case !reachable:
			b.skip(src, id, "the card has no endpoint that is an absolute URL; add --endpoint URL")
			continue
		}
		d := Draft{Source: src, Origin: origin, service: agent, Item: id}
		d.Name = cmp.Or(s["name"].text(), id)
		d.Description = cmp.Or(s["description"].text(), card["description"].text(), fmt.Sprintf("The A2A skill %s.", id))
		d.Version = semVer(card["version"].text())
		d.CapabilityType = skill.Task
		d.Provider = skill.Provider{Name: provider["organization"].text(), URL: link(provider["url"])}
		d.DocumentationURL = link(card["documentationUrl"])
		d.Tags = []string{"a2a", id}
		d.calledAt(endpoint, transport, security.of(s))
		d.Tags = append(d.Tags, s["tags"].texts()...)

		gives := mediaTypes(s["outputModes"], card["defaultOutputModes"])
		d.Output = skill.Output{ContentType: gives[0], Description: "An A2A task or message, with parts of " + strings.Join(gives, ", ") + "."}
		if err := b.setInputs(&d, s.first("inputSchema", "parameters")); err != nil {
			b.skip(src, id, err.Error())
			continue
		}
		if len(d.Inputs) == 0 {
			d.Inputs = []skill.Parameter{messageInput(mediaTypes(s["inputModes"], card["defaultInputModes"]), s["examples"].texts())}
		}
		b.addDraft(d)
	}
}

// cardInterface returns the way to call an agent that its card prefers.
func cardInterface(card value) (endpoint address, transport string, ok bool) {
	members := card.object()
	for _, item := range slices.Concat(members["supportedInterfaces"].items(), []value{card}, members["additionalInterfaces"].items()) {
		way := item.object()
		if endpoint, ok := parseAddress(way["url"].text()); ok {
			return endpoint, cmp.Or(way.first("protocolBinding", "transport", "preferredTransport").text(), "jsonrpc"), true
		}
	}
	return address{}, "", false
}

// mediaTypes returns a skill's modes, or its card's. Early cards say "text" for text/plain.
func mediaTypes(own, usual value) []string {
	modes := own.texts()
	if modes == nil {
		modes = usual.texts()
	}
	var types []string
	for _, mode := range modes {
		switch mode {
		case "text":
			mode = "text/plain"
		case "json", "data":
			mode = "application/json"
		}
		if strings.Contains(mode, "/") {
			types = append(types, mode)
		}
	}
	if types == nil {
		return []string{"application/json"}
	}
	return withoutRepeats(types)
}

func messageInput(types, examples []string) skill.Parameter {
	description := "The A2A message to send, with parts of " + strings.Join(types, ", ") + "."
	if examples != nil {
		description += " For example:\n" + strings.Join(examples, "\n")
	}
	return skill.Parameter{Name: "message", Type: "object", Description: description, Required: true}
}

// CallsAt reports whether the document has the card of an agent whose URL ends in path.
func (d Document) CallsAt(path string) bool {
	return d.IsCard() && slices.ContainsFunc(d.items, func(card value) bool {
		endpoint, _, _ := cardInterface(card)
		return strings.HasSuffix(strings.TrimSuffix(endpoint.url, "/"), strings.TrimSuffix(path, "/"))
	})
}
