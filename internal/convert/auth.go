package convert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/skill"
)

const noAuth = "none"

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

// httpAuth is an authentication scheme of the Authorization header.
func httpAuth(scheme string) skill.Auth {
	switch strings.ToLower(scheme) {
	case "bearer", "":
		return headerAuth("Authorization", "Send a token, as Authorization: Bearer TOKEN.")
	case "basic":
		return customAuth("Use HTTP Basic authentication.", "username", "password")
	}
	name, _, _ := strings.Cut(scheme, " ") // anything after it would be a credential
	return customAuth(fmt.Sprintf("Use the authentication scheme %q.", name))
}

// keyAuth is an API key that goes in a header, the query or a cookie.
func keyAuth(place, name string) skill.Auth {
	place = strings.ToLower(place)
	if place == "query" || place == "cookie" {
		return customAuth(fmt.Sprintf("Send a credential as the %s parameter %q.", place, name), cmp.Or(name, "credential"))
	}
	return headerAuth(name, "")
}

// oauth needs both URLs to be the protocol's oauth2; none is made up for a flow that has only one.
func oauth(flow object) skill.Auth {
	authorize, token := link(flow["authorizationUrl"]), link(flow["tokenUrl"])
	scopes := map[string]string{}
	for name, description := range flow["scopes"].members() {
		scopes[name] = description.text()
	}
	for _, name := range flow["scopes"].texts() {
		scopes[name] = ""
	}
	if authorize != "" && token != "" {
		return skill.Auth{Type: "oauth2", OAuth2: &skill.OAuth2{AuthorizationURL: authorize, TokenURL: token, Scopes: scopes}}
	}
	instructions := "Get an OAuth 2.0 access token"
	if from := cmp.Or(token, authorize); from != "" {
		instructions += " from " + from
	}
	if len(scopes) > 0 {
		instructions += " (scopes: " + strings.Join(slices.Sorted(maps.Keys(scopes)), ", ") + ")"
	}
	return customAuth(instructions + ", and send it as a bearer token.")
}

func openID(discovery string) skill.Auth {
	return customAuth("Get an OAuth 2.0 access token by OpenID Connect, and send it as a bearer token. Discovery: " + cmp.Or(discovery, "ask the provider."))
}

// auths returns what must make up for the credentials that the URL had.
func (a address) auths() []skill.Auth {
	var all []skill.Auth
	if a.hadUserinfo {
		all = append(all, httpAuth("basic"))
	}
	for _, name := range a.hadInQuery {
		all = append(all, keyAuth("query", name))
	}
	for _, variable := range placeholder.FindAllString(a.url, -1) {
		if credentialName.MatchString(variable) {
			all = append(all, customAuth("Fill in "+variable+" in the endpoint's URL.", strings.Trim(variable, "{}")))
		}
	}
	return all
}

// allOf returns one Auth that asks for everything in auths.
func allOf(auths []skill.Auth) skill.Auth {
	switch len(auths) {
	case 0:
		return skill.Auth{Type: noAuth}
	case 1:
		return auths[0]
	}
	var steps []string
	var parameters []skill.Parameter
	for _, auth := range auths {
		switch {
		case auth.Custom != nil:
			steps = append(steps, auth.Custom.Instructions)
			parameters = append(parameters, auth.Custom.Parameters...)
		case auth.OAuth2 != nil:
			steps = append(steps, fmt.Sprintf("Use OAuth 2.0: authorize at %s and get the token from %s.", auth.OAuth2.AuthorizationURL, auth.OAuth2.TokenURL))
		default:
			name := cmp.Or(auth.Header, "API key")
			steps = append(steps, fmt.Sprintf("Send the %s header.", name))
			parameters = append(parameters, skill.Parameter{Name: name, Type: "string", Description: auth.Description, Required: true})
		}
	}
	return skill.Auth{Type: "custom", Custom: &skill.CustomAuth{Instructions: strings.Join(steps, " "), Parameters: parameters}}
}

// namedAuth reads a scheme's bare name, as early agent cards and saved tool lists give it.
// details may say more, or may be a credential, so only known members and URLs are taken from it.
func namedAuth(name string, details value) []skill.Auth {
	known := embedded(details).object()
	switch strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(name)) {
	case "", "none", "public", "anonymous":
		return nil
	case "oauth", "oauth2", "oauth2.0", "openidconnect", "oidc":
		if discovery := link(details); strings.Contains(discovery, "/.well-known/") {
			return []skill.Auth{openID(discovery)}
		}
		return []skill.Auth{oauth(known)}
	case "apikey":
		return []skill.Auth{keyAuth(known["in"].text(), known.first("headerName", "name").text())}
	}
	if word, _, _ := strings.Cut(name, " "); len(word) <= 12 && !hasDigit(word) {
		return []skill.Auth{httpAuth(word)}
	}
	return []skill.Auth{customAuth("It needs credentials; ask the provider.")}
}

// embedded returns the JSON inside a string, and any other value as it is.
func embedded(v value) value {
	if inner := jsontext.Value(v.text()); v.kind() == '"' && inner.IsValid() {
		return value(inner)
	}
	return v
}
