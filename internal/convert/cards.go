package convert

import (
	"bytes"
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/skill"
)

// agent is an A2A card, but for its skills.
type agent struct {
	fields     // less those with a secret
	security   security
	secrets    secrets
	preferred  fields // the interface
	at         address
	formerHost string
	sent       []auth // what it was read with
	native     value
}

// addCard drafts one skill for each skill of an A2A agent card.
func (b *Batch) addCard(src *Source, raw value) {
	skills, rest := raw.fields().get("skills").items(), raw.without("skills")
	// Each skill's native description repeats the rest.
	if rest.tooLargeForServer() || len(rest)*len(skills) > skill.MaxFileSize {
		b.skip(src, raw.fields().get("name").text(), errTooLarge.Error())
		return
	}
	a := src.readAgent(rest)
	if reason := a.secrets.holdBack(rest.only("name", "description", "version")); reason != "" { // no card is whole without these
		b.skip(src, "", reason)
		return
	}
	provider := a.get("provider").fields()
	common := Draft{Source: src, service: a.get("name").text(), formerHost: a.formerHost}
	common.Origin = b.serviceOrigin(common)
	common.Version = semVer(a.get("version").text())
	common.CapabilityType = skill.Task
	common.Provider = skill.Provider{Name: provider.get("organization").text(), URL: link(provider.get("url"))}
	common.DocumentationURL = link(a.get("documentationUrl"))
	if len(skills) == 0 {
		b.note(src, common.service, "the card lists no skills")
	}
	b.noteAddress(src, a.at)

	var ids []string
	for i, item := range skills {
		id := skillID(item)
		ids = append(ids, id)
		switch {
		case id == "":
			b.skip(src, fmt.Sprint("skill ", i+1), "it has neither id nor name")
		case !src.target.Tools.Allow(id) || !b.admits(src, a.secrets, id, item):
		case a.at.url == "":
			b.skip(src, id, "the card has no endpoint that is an absolute URL; add --endpoint URL")
		default:
			b.addAgentSkill(common, a, item, raw)
		}
	}
	b.noteSwitches(src, ids)
}

func skillID(item value) string {
	s := item.fields()
	return cmp.Or(s.get("id").text(), s.get("name").text(), item.text())
}

func (b *Batch) addAgentSkill(d Draft, a agent, item, original value) {
	auths := a.security.of(item.fields())
	for _, sent := range a.sent {
		if !sends(auths, sent.header) {
			auths = append(auths, sent)
		}
	}
	s := item.fields()
	d.Item = skillID(item)
	d.Name = cmp.Or(s.get("name").text(), d.Item)
	d.Description = cmp.Or(s.get("description").text(), a.get("description").text(), fmt.Sprintf("The A2A skill %s.", d.Item))
	d.Tags = []string{"a2a", d.Item}
	d.calledAt(way{at: a.at, transport: binding(a.preferred), auths: append(auths, a.at.auths(nil)...)})
	d.Tags = append(d.Tags, s.get("tags").texts()...)

	gives := mediaTypes(s.get("outputModes"), a.get("defaultOutputModes"))
	d.Output = skill.Output{ContentType: gives[0], Description: "An A2A task or message, with parts of " + strings.Join(gives, ", ") + "." + a.advice()}
	if _, err := b.setInputs(&d, s.get("inputSchema", "parameters")); err != nil {
		b.skip(d.Source, d.Item, err.Error())
		return
	}
	if len(d.Inputs) == 0 {
		d.Inputs = []skill.Parameter{messageInput(mediaTypes(s.get("inputModes"), a.get("defaultInputModes")), s.get("examples").texts())}
	}
	if tenant := a.preferred.get("tenant").text(); tenant != "" && !slices.ContainsFunc(d.Inputs, func(p skill.Parameter) bool { return p.Name == "tenant" }) {
		d.Inputs = append(d.Inputs, skill.Parameter{
			Name: "tenant", Type: "string", Required: true, Default: jsontext.Value(quote(tenant)), Description: "The request's tenant, which must be the default.",
		})
	}
	if s.get("id").text() == "" {
		item = item.with("id", quote(d.Item))
	}
	// The card lists this skill alone, since another may be made private.
	card := a.native.with("skills", slices.Concat(value("["), item, value("]")))
	if !sameJSON(card, original) {
		card = card.without("signatures")
	}
	d.native = skill.Native{Protocol: skill.A2A, Card: jsontext.Value(card), Skill: d.Item}
	b.addDraft(d)
}

func sameJSON(a, b value) bool {
	if len(b) > 8*len(a) { // more than blanks could explain
		return false
	}
	x, y := jsontext.Value(slices.Clone(a)), jsontext.Value(slices.Clone(b))
	return x.Canonicalize() == nil && y.Canonicalize() == nil && bytes.Equal(x, y)
}

func (src *Source) readAgent(raw value) agent {
	var found []string
	for _, item := range interfaces(raw) {
		found = append(found, strip(interfaceURL(item.fields()), isCredential).credentials...)
	}
	a := agent{secrets: src.secrets.with(found), sent: headerAuths(sentHeaders(src.target.Header))}
	a.fields = a.secrets.leaveOut(raw).fields()
	a.security = readSecurity(a.fields)
	if src.asked.hadUserinfo {
		a.sent = append(a.sent, httpAuth("basic"))
	}

	var preferredURL string
	for _, item := range interfaces(raw) {
		if at, ok := src.interfaceAddress(item.fields()); ok {
			preferredURL, a.at, a.preferred = interfaceURL(item.fields()), at, a.secrets.leaveOut(item).fields()
			break
		}
	}
	given, _ := src.address(preferredURL)
	a.formerHost = cmp.Or(given.host, src.endpoint.host)
	if src.endpoint.url != "" {
		a.at, a.security.others = src.endpointFor(a.at, nil, a.security.others)
	}
	a.native = a.nativeCard(raw, func(way fields) string {
		at, _ := src.interfaceAddress(way)
		switch {
		case src.endpoint.url == "":
		case interfaceURL(way) == preferredURL || preferredURL == "":
			at = a.at
		default:
			return "" // the endpoint is the only address to publish
		}
		if _, bare, _ := strings.Cut(at.url, "://"); interfaceURL(way) != way.get("url").text() {
			return bare
		}
		return at.url
	})
	return a
}

// interfaces returns the ways to call an agent, in its card's order of preference. Before 1.0 the card itself is one.
func interfaces(card value) []value {
	f := card.fields()
	return slices.Concat(f.get("supportedInterfaces").items(), []value{card}, f.get("additionalInterfaces").items())
}

func binding(way fields) string {
	return strings.ToLower(cmp.Or(way.get("protocolBinding", "transport", "preferredTransport").text(), "jsonrpc"))
}

// interfaceURL gives a scheme to the HOST:PORT that gRPC goes by.
func interfaceURL(way fields) string {
	url := way.get("url").text()
	_, port, err := net.SplitHostPort(url)
	switch {
	case binding(way) != "grpc" || err != nil || strings.Contains(url, "://"):
		return url
	case port == "443":
		return "https://" + url
	}
	return "grpc://" + url
}

// interfaceAddress replaces an address that the agent only listens on with the one at which it was asked for its card.
func (src *Source) interfaceAddress(way fields) (address, bool) {
	at, ok := src.address(interfaceURL(way))
	_, port := at.origin()
	_, askedPort := src.asked.origin()
	if src.asked.url != "" && (isWildcard(at.host) || isLoopback(at.host) && !isLoopback(src.asked.host) && port == askedPort) {
		at = at.movedTo(src.asked, binding(way) != "grpc") // the card comes from the agent's own HTTP server
	}
	return at.callable(), ok
}

// advice says what a call needs besides its inputs.
func (a agent) advice() string {
	var advice string
	if version := cmp.Or(a.preferred.get("protocolVersion").text(), a.get("protocolVersion").text()); version != "" {
		advice = " The agent speaks A2A " + version + "."
	}
	for _, item := range a.get("capabilities").fields().get("extensions").items() {
		if extension := item.fields(); extension.get("required").isTrue() {
			advice += " A call must use the extension " + extension.get("uri").text() + " ."
		}
	}
	return advice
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
		return slices.ContainsFunc(interfaces(card), func(way value) bool {
			url := withoutQuery(way.fields().get("url").text())
			return url != "" && strings.HasSuffix(strings.TrimSuffix(url, "/"), strings.TrimSuffix(path, "/"))
		})
	})
}
