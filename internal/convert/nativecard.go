package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The members that some version of A2A defines. Any other may hold anything, and so is not published.
var (
	cardMembers = []string{
		"protocolVersion", "name", "description", "version", "url", "preferredTransport", "supportedInterfaces", "additionalInterfaces",
		"provider", "iconUrl", "documentationUrl", "capabilities", "defaultInputModes", "defaultOutputModes",
		"securitySchemes", "security", "securityRequirements", "authentication",
		"supportsAuthenticatedExtendedCard", "supportsExtendedAgentCard", "signatures",
	}
	interfaceMembers = []string{"url", "protocolBinding", "transport", "protocolVersion", "tenant"}
	schemeMembers    = []string{"type", "description", "in", "location", "name", "scheme", "bearerFormat", "flows", "oauth2MetadataUrl", "openIdConnectUrl"}
)

// nativeCard returns the card as it is published. Its interfaces are at the
// URLs that relocate gives them, and are dropped if it gives none.
func (a agent) nativeCard(raw value, relocate func(way fields) string) value {
	card := raw.only(cardMembers...).mapMembers(func(name string, member value) value {
		switch name {
		case "url":
			if url := relocate(raw.fields()); url != "" {
				return quote(url)
			}
			return nil
		case "supportedInterfaces", "additionalInterfaces":
			return member.mapItems(func(way value) value {
				if url := relocate(way.fields()); url != "" {
					return a.secrets.leaveOut(way.only(interfaceMembers...)).with("url", quote(url))
				}
				return nil
			})
		case "authentication":
			return nativeAuthentication(a.get(name).fields())
		case "securitySchemes":
			member = member.mapMembers(func(_ string, scheme value) value { return nativeScheme(scheme) })
		}
		return a.secrets.leaveOut(member)
	})
	if len(card.fields().get("supportedInterfaces").items()) == 0 && !card.fields().get("url").present() {
		card = card.with("url", quote(a.at.url))
	}
	if len(a.security.schemes) == 0 && a.sent != nil {
		card = a.withSentHeaders(card)
	}
	return card
}

func nativeScheme(scheme value) value {
	return scheme.only(slices.Concat(schemeMembers, schemeWrappers)...).mapMembers(func(name string, member value) value {
		switch {
		case slices.Contains(schemeWrappers, name):
			return nativeScheme(member)
		case name == "scheme":
			return firstWord(member)
		case name == "flows":
			return member.only(oauthFlows...).mapMembers(func(_ string, flow value) value { return nativeFlow(flow) })
		}
		return member
	})
}

func nativeFlow(flow value) value {
	return flow.only(slices.Concat(oauthURLs, []string{"scopes", "pkceRequired"})...)
}

// nativeAuthentication is version 0.1's. Its credentials are kept only as far as they are an OAuth flow.
func nativeAuthentication(declared fields) value {
	var b, schemes builder
	for _, scheme := range declared.get("schemes", "type").list() {
		if word := firstWord(scheme); word != nil {
			schemes.item(word)
		}
	}
	b.member("schemes", schemes.array())
	if flow := nativeFlow(embedded(declared.get("credentials"))); !saysNone(flow) {
		b.member("credentials", quote(string(flow)))
	}
	return b.object()
}

// firstWord returns a scheme's name without the credential that may follow it, or stand in its place.
func firstWord(scheme value) value {
	word, _, _ := strings.Cut(scheme.text(), " ")
	if _, understood := kindAuth(word, nil, nil); word == "" || isOdd(word) && !understood {
		return nil
	}
	return quote(word)
}

// withSentHeaders declares the headers that the card was read with, as its version of A2A spells that.
func (a agent) withSentHeaders(card value) value {
	wrapped := card.fields().get("supportedInterfaces").present()
	var schemes, required builder
	for _, sent := range a.sent {
		name := cmp.Or(sent.Header, "basic")
		kind, wrapper, members := "apiKey", "apiKeySecurityScheme", fmt.Sprintf(`"in":"header","name":%s`, quote(name))
		if wrapped {
			members = strings.Replace(members, `"in"`, `"location"`, 1)
		}
		if sent.scheme != "" {
			kind, wrapper, members = "http", "httpAuthSecurityScheme", fmt.Sprintf(`"scheme":%q`, sent.scheme)
		}
		if wrapped {
			schemes.member(name, fmt.Appendf(nil, `{%q:{%s}}`, wrapper, members))
			required.member(name, value("{}"))
		} else {
			schemes.member(name, fmt.Appendf(nil, `{"type":%q,%s}`, kind, members))
			required.member(name, value("[]"))
		}
	}
	card = card.with("securitySchemes", schemes.object())
	if wrapped {
		return card.with("securityRequirements", fmt.Appendf(nil, `[{"schemes":%s}]`, required.object()))
	}
	return card.with("security", fmt.Appendf(nil, `[%s]`, required.object()))
}
