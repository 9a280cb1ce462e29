package convert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/skill"
)

const noAuth = "none"

// An auth is one thing that a caller must do to be let in, with the facts that its wording renders.
type auth struct {
	skill.Auth
	header  string // that it fills, if any
	scheme  string // bearer or basic, for the Authorization header
	unknown bool   // its source declares it in a way that is not understood
}

func headerAuth(header, description string) auth {
	return auth{Auth: skill.Auth{Type: "api_key", Header: header, Description: description}, header: header}
}

func customAuth(instructions string, names ...string) auth {
	custom := &skill.CustomAuth{Instructions: instructions}
	for _, name := range names {
		custom.Parameters = append(custom.Parameters, skill.Parameter{Name: name, Type: "string", Description: instructions, Required: true})
	}
	return auth{Auth: skill.Auth{Type: "custom", Custom: custom}}
}

// unknownAuth takes a sentence on the little that is known, or nothing.
func unknownAuth(known string) auth {
	a := customAuth(strings.TrimSpace("It needs credentials; ask the provider. " + known))
	a.unknown = true
	return a
}

// advice asks for no credential, but says what else a call should send.
func advice(text string) auth { return auth{Auth: skill.Auth{Type: noAuth, Description: text}} }

// withScheme marks a as filling the Authorization header.
func (a auth) withScheme(scheme string) auth {
	a.header, a.scheme = "Authorization", scheme
	return a
}

// httpAuth is an authentication scheme of the Authorization header.
func httpAuth(scheme string) auth {
	name, _, _ := strings.Cut(scheme, " ") // anything after it would be a credential
	switch fold(name) {
	case "bearer", "bearertoken", "jwt", "":
		return headerAuth("Authorization", "Send a token, as Authorization: Bearer TOKEN.").withScheme("bearer")
	case "basic":
		return customAuth("Use HTTP Basic authentication.", "username", "password").withScheme("basic")
	}
	if isOdd(name) {
		return unknownAuth("")
	}
	return unknownAuth(fmt.Sprintf("Its scheme is %q.", name))
}

// keyAuth is an API key that goes in a header, the query or a cookie.
func keyAuth(place, name string) auth {
	place = strings.ToLower(place)
	switch {
	case place == "query" || place == "cookie":
		return customAuth(fmt.Sprintf("Send a credential as the %s parameter %q.", place, name), cmp.Or(name, "credential"))
	case name == "":
		return unknownAuth("It takes an API key.")
	}
	return headerAuth(name, "")
}

var (
	oauthFlows = []string{"authorizationCode", "clientCredentials", "deviceCode", "implicit", "password"}
	oauthURLs  = []string{"authorizationUrl", "deviceAuthorizationUrl", "tokenUrl", "refreshUrl", "oauth2MetadataUrl"}
)

// oauth asks for the scopes that are needed, of all that a scheme offers. It takes
// both URLs to be the protocol's oauth2; none is made up for a flow that has only one.
func oauth(scheme fields, needed []string) auth {
	a := auth{Auth: skill.Auth{Type: "oauth2"}}
	words := []string{"Get an OAuth 2.0 access token, and send it as a bearer token."}
	read := func(heading string, flow fields) {
		var urls []string
		for _, name := range oauthURLs {
			if url := link(flow.get(name)); url != "" {
				urls = append(urls, name+" "+url)
			}
		}
		if urls != nil {
			words = append(words, heading+strings.Join(urls, ", ")+" .")
		}
		authorize, token := link(flow.get("authorizationUrl")), link(flow.get("tokenUrl"))
		if a.OAuth2 == nil && authorize != "" && token != "" {
			a.OAuth2 = &skill.OAuth2{AuthorizationURL: authorize, TokenURL: token, Scopes: map[string]string{}}
			offered := flow.get("scopes").object()
			for _, scope := range needed {
				a.OAuth2.Scopes[scope] = offered[scope].text()
			}
		}
	}
	flows := scheme.get("flows").fields()
	for _, name := range oauthFlows {
		read("Flow "+name+": ", flows.get(name).fields())
	}
	read("See ", scheme)
	a.Description = strings.Join(words, " ") + scopesNeeded(needed)
	if a.OAuth2 == nil {
		a = customAuth(a.Description)
	}
	return a.withScheme("bearer")
}

// signInAuth takes the members of a SignIn.
func signInAuth(f fields) auth {
	scheme := fields{fold("authorizationUrl"): f.get("authorization_endpoint"), fold("tokenUrl"): f.get("token_endpoint")}
	a := oauth(scheme, f.get("scopes").texts())
	if issuer := link(f.get("issuer")); issuer != "" {
		a.Description = strings.TrimSpace(a.Description + " Its authorization server is " + issuer + " .")
	}
	return a
}

func openID(discovery string, scopes []string) auth {
	return customAuth("Get an OAuth 2.0 access token by OpenID Connect, and send it as a bearer token." + scopesNeeded(scopes) +
		" Discovery: " + cmp.Or(discovery, "ask the provider.")).withScheme("bearer")
}

func scopesNeeded(scopes []string) string {
	if len(scopes) == 0 {
		return ""
	}
	return " It needs the scopes " + strings.Join(scopes, ", ") + "."
}

// auths returns what must make up for the credentials that the URL had, and fill those that it asks for.
func (a address) auths(declared map[string]input) []auth {
	var all []auth
	if a.hadUserinfo {
		all = append(all, httpAuth("basic"))
	}
	for _, name := range a.hadInQuery {
		all = append(all, keyAuth("query", name))
	}
	for _, name := range variables(a.url) {
		if a.isSecret(name) || declared[name].IsSecret {
			all = append(all, customAuth("Fill in {"+name+"} in the endpoint's URL.", name))
		}
	}
	return all
}

func (a address) isSecret(variable string) bool {
	return credentialName.MatchString(variable) || slices.Contains(a.masked, variable)
}

// sends reports whether one of auths already has a caller send that header.
func sends(auths []auth, header string) bool {
	return header != "" && slices.ContainsFunc(auths, func(a auth) bool { return strings.EqualFold(a.header, header) })
}

func (a auth) instructions() string {
	switch {
	case a.Custom != nil:
		return a.Custom.Instructions
	case a.Header != "":
		return strings.TrimSpace(fmt.Sprintf("Send the %s header. %s", a.Header, a.Description))
	}
	return a.Description
}

// allOf returns one auth that asks for everything in auths.
func allOf(auths []auth) auth {
	var steps, advised []string
	combined, parameters := advice(""), map[string]skill.Parameter{}
	for _, a := range auths {
		if a.Type == noAuth {
			advised = append(advised, a.Description)
			continue
		}
		combined = a
		steps = append(steps, a.instructions())
		if a.Header != "" {
			parameters[a.Header] = skill.Parameter{Name: a.Header, Type: "string", Description: a.Description, Required: true}
		}
		if a.Custom != nil {
			for _, p := range a.Custom.Parameters {
				parameters[p.Name] = p
			}
		}
	}
	steps = withoutRepeats(steps)
	if len(steps) > 1 {
		combined = customAuth(strings.Join(steps, " "))
		for _, name := range slices.Sorted(maps.Keys(parameters)) {
			combined.Custom.Parameters = append(combined.Custom.Parameters, parameters[name])
		}
	}
	combined.Description = strings.TrimSpace(combined.Description + " " + strings.Join(withoutRepeats(advised), " "))
	combined.unknown = slices.ContainsFunc(auths, func(a auth) bool { return a.unknown })
	return combined
}
