package convert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/skill"
)

const (
	noAuth = "none"
	// askProvider is the instruction for authentication that a source declares in a way that is not understood.
	askProvider = "It needs credentials; ask the provider."
)

func headerAuth(header, description string) skill.Auth {
	return skill.Auth{Type: "api_key", Header: header, Description: description}
}

func customAuth(instructions string, names ...string) skill.Auth {
	custom := &skill.CustomAuth{Instructions: instructions}
	for _, name := range names {
		custom.Parameters = append(custom.Parameters, skill.Parameter{Name: name, Type: "string", Description: instructions, Required: true})
	}
	return skill.Auth{Type: "custom", Custom: custom}
}

// advice asks for no credential, but says what else a call should send.
func advice(text string) skill.Auth { return skill.Auth{Type: noAuth, Description: text} }

// httpAuth is an authentication scheme of the Authorization header.
func httpAuth(scheme string) skill.Auth {
	name, _, _ := strings.Cut(scheme, " ") // anything after it would be a credential
	switch fold(name) {
	case "bearer", "bearertoken", "jwt", "":
		return headerAuth("Authorization", "Send a token, as Authorization: Bearer TOKEN.")
	case "basic":
		return customAuth("Use HTTP Basic authentication.", "username", "password")
	}
	if couldBeSecret(name) {
		return customAuth(askProvider)
	}
	return customAuth(fmt.Sprintf("%s Its scheme is %q.", askProvider, name))
}

// keyAuth is an API key that goes in a header, the query or a cookie.
func keyAuth(place, name string) skill.Auth {
	place = strings.ToLower(place)
	switch {
	case place == "query" || place == "cookie":
		return customAuth(fmt.Sprintf("Send a credential as the %s parameter %q.", place, name), cmp.Or(name, "credential"))
	case name == "":
		return customAuth(askProvider + " It takes an API key.")
	}
	return headerAuth(name, "")
}

var (
	oauthFlows = []string{"authorizationCode", "clientCredentials", "deviceCode", "implicit", "password"}
	oauthURLs  = []string{"authorizationUrl", "deviceAuthorizationUrl", "tokenUrl", "refreshUrl", "oauth2MetadataUrl"}
)

// oauth asks for the scopes that are needed, of all that a scheme offers. It takes
// both URLs to be the protocol's oauth2; none is made up for a flow that has only one.
func oauth(scheme fields, needed []string) skill.Auth {
	auth := skill.Auth{Type: "oauth2"}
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
		if auth.OAuth2 == nil && authorize != "" && token != "" {
			auth.OAuth2 = &skill.OAuth2{AuthorizationURL: authorize, TokenURL: token, Scopes: map[string]string{}}
			offered := flow.get("scopes").object()
			for _, scope := range needed {
				auth.OAuth2.Scopes[scope] = offered[scope].text()
			}
		}
	}
	flows := scheme.get("flows").fields()
	for _, name := range oauthFlows {
		read("Flow "+name+": ", flows.get(name).fields())
	}
	read("See ", scheme)
	auth.Description = strings.Join(words, " ") + scopesNeeded(needed)
	if auth.OAuth2 == nil {
		return customAuth(auth.Description)
	}
	return auth
}

func openID(discovery string, scopes []string) skill.Auth {
	return customAuth("Get an OAuth 2.0 access token by OpenID Connect, and send it as a bearer token." + scopesNeeded(scopes) +
		" Discovery: " + cmp.Or(discovery, "ask the provider."))
}

func scopesNeeded(scopes []string) string {
	if len(scopes) == 0 {
		return ""
	}
	return " It needs the scopes " + strings.Join(scopes, ", ") + "."
}

// auths returns what must make up for the credentials that the URL had, and fill those that it asks for.
func (a address) auths(declared map[string]input) []skill.Auth {
	var all []skill.Auth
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
func sends(auths []skill.Auth, header string) bool {
	return slices.ContainsFunc(auths, func(auth skill.Auth) bool {
		text := instructions(auth)
		return strings.EqualFold(auth.Header, header) ||
			strings.EqualFold(header, "Authorization") && (strings.Contains(text, "bearer token") || strings.Contains(text, "HTTP Basic"))
	})
}

func instructions(auth skill.Auth) string {
	switch {
	case auth.Custom != nil:
		return auth.Custom.Instructions
	case auth.Header != "":
		return strings.TrimSpace(fmt.Sprintf("Send the %s header. %s", auth.Header, auth.Description))
	}
	return auth.Description
}

// allOf returns one Auth that asks for everything in auths.
func allOf(auths []skill.Auth) skill.Auth {
	var steps, advised []string
	combined, parameters := skill.Auth{Type: noAuth}, map[string]skill.Parameter{}
	for _, auth := range auths {
		if auth.Type == noAuth {
			advised = append(advised, auth.Description)
			continue
		}
		combined, steps = auth, append(steps, instructions(auth))
		if auth.Header != "" {
			parameters[auth.Header] = skill.Parameter{Name: auth.Header, Type: "string", Description: auth.Description, Required: true}
		}
		if auth.Custom != nil {
			for _, p := range auth.Custom.Parameters {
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
	return combined
}
