package convert

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/skillnode/skillnode/skill"
)

// security is what an agent card says of authentication.
type security struct {
	schemes map[string]skill.Auth
	usual   []skill.Auth // for a skill that asks for nothing of its own
}

func readSecurity(card object) security {
	s := security{schemes: map[string]skill.Auth{}}
	var declared []skill.Auth
	for name, scheme := range card["securitySchemes"].members() {
		s.schemes[name] = schemeAuth(name, scheme.object())
		if declared == nil {
			declared = []skill.Auth{s.schemes[name]}
		}
	}
	// Version 0.1 has only names, any one of which will do.
	early := card["authentication"].object()
	for _, name := range append(early["schemes"].texts(), early.first("type", "schemes").text(), card["authentication"].text()) {
		if declared == nil {
			declared = namedAuth(name, early["credentials"])
		}
	}
	s.usual = declared
	s.usual = s.of(card)
	return s
}

// of returns the schemes in the first requirement of a card or a skill. The others are alternatives.
func (s security) of(holder object) []skill.Auth {
	for _, requirement := range holder.first("securityRequirements", "security").items() {
		if inner := requirement.object()["schemes"]; inner.isObject() {
			requirement = inner
		}
		var all []skill.Auth
		for name := range requirement.members() {
			auth, described := s.schemes[name]
			if !described {
				auth = unknownScheme(name)
			}
			all = append(all, auth)
		}
		if all != nil {
			return all
		}
	}
	return s.usual
}

// schemeAuth reads a scheme as OpenAPI spells it, with a type, or as version
// 1.0 does, inside a member that is named after the type.
func schemeAuth(name string, scheme object) skill.Auth {
	kind := scheme["type"].text()
	for _, wrapped := range []string{"apiKey", "httpAuth", "oauth2", "openIdConnect", "mtls"} {
		if inner := scheme[wrapped+"SecurityScheme"]; inner.isObject() {
			kind, scheme = wrapped, inner.object()
		}
	}
	var auth skill.Auth
	switch strings.ToLower(kind) {
	case "apikey":
		auth = keyAuth(scheme.first("in", "location").text(), scheme["name"].text())
	case "http", "httpauth":
		auth = httpAuth(scheme["scheme"].text())
	case "oauth2":
		auth = oauth(scheme["flows"].object().first("authorizationCode", "clientCredentials", "deviceCode", "implicit", "password").object())
	case "openidconnect":
		auth = openID(link(scheme["openIdConnectUrl"]))
	case "mtls", "mutualtls":
		auth = customAuth("Present a TLS client certificate.")
	default:
		auth = unknownScheme(name)
	}
	auth.Description = cmp.Or(auth.Description, scheme["description"].text())
	return auth
}

func unknownScheme(name string) skill.Auth {
	return customAuth(fmt.Sprintf("Use the security scheme that the agent's card calls %q.", name))
}
