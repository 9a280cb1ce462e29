package convert

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// maxAlternatives bounds the work of matching each skill's requirements with its card's.
const maxAlternatives = 16

var (
	// schemeWrappers are the members in which A2A 1.0 puts a scheme, in place of giving it a type.
	schemeWrappers = []string{"apiKeySecurityScheme", "httpAuthSecurityScheme", "oauth2SecurityScheme", "openIdConnectSecurityScheme", "mtlsSecurityScheme"}
	// authMember matches the folded names under which sources declare authentication outside any specification.
	authMember = regexp.MustCompile(`^x?(requires?|required|needs?)?(o?auth2?|authentication|authori[sz]ation|apikey|credentials?|bearertoken|accesstoken)` +
		`(required|types?|methods?|schemes?|config|header)?$`)
)

// requirement is one way to authenticate: the scopes that are needed, by scheme. An empty one needs nothing.
type requirement map[string][]string

// security is what an agent card, or any other description, says of authentication in OpenAPI's terms or in its own.
type security struct {
	schemes      object
	alternatives []requirement
	presumed     bool // the alternatives are not stated
	others       []auth
}

func readSecurity(holder fields) security {
	s := security{schemes: holder.get("securitySchemes").object(), alternatives: requirements(holder), others: looseAuths(holder, 0)}
	// A scheme that nothing requires was declared for a reason. Only OpenAPI's empty list says otherwise.
	if s.alternatives == nil && !holder.get("security").isArray() {
		for name := range holder.get("securitySchemes").members() {
			s.alternatives, s.presumed = []requirement{{name: nil}}, true
			break
		}
	}
	return s
}

func requirements(holder fields) []requirement {
	var all []requirement
	for _, item := range slices.Concat(holder.get("securityRequirements").list(), holder.get("security").list()) {
		if inner := item.fields().get("schemes"); inner.isObject() {
			item = inner
		}
		r := requirement{}
		for name, scopes := range item.members() {
			r[name] = append(scopes.texts(), scopes.fields().get("list").texts()...)
		}
		if !item.isObject() && !saysNone(item) {
			r[item.text()] = nil
		}
		all = append(all, r)
	}
	return all[:min(len(all), maxAlternatives)]
}

// of returns what a call to one skill or tool needs: both what its holder and what it asks for, in the way that needs least.
func (s security) of(item fields) []auth {
	own := readSecurity(item)
	if s.presumed && own.alternatives != nil {
		s.alternatives = nil
	}
	var least requirement
	for _, outer := range orNothing(s.alternatives) {
		for _, inner := range orNothing(own.alternatives) {
			both := maps.Clone(outer)
			for name, scopes := range inner {
				both[name] = withoutRepeats(slices.Concat(both[name], scopes))
			}
			if least == nil || len(both) < len(least) {
				least = both
			}
		}
	}
	var all []auth
	for _, name := range slices.Sorted(maps.Keys(least)) {
		scheme := own.schemes[name]
		if scheme == nil {
			scheme = s.schemes[name]
		}
		a, understood := schemeAuth(scheme.fields(), least[name])
		if !understood {
			a = unknownAuth(fmt.Sprintf("Its security scheme is called %q.", name))
		}
		all = append(all, a)
	}
	if len(s.alternatives) == 0 {
		all = append(all, s.others...) // beside a requirement, they say the same less well
	}
	return append(all, own.others...)
}

func orNothing(alternatives []requirement) []requirement {
	if len(alternatives) == 0 {
		return []requirement{{}}
	}
	return alternatives
}

// schemeAuth reads a scheme as OpenAPI spells it, with a type, or as A2A 1.0 does, in a wrapper.
func schemeAuth(scheme fields, scopes []string) (a auth, understood bool) {
	kind := scheme.get("type").text()
	for _, wrapper := range schemeWrappers {
		if inner := scheme.get(wrapper); inner.isObject() {
			kind, scheme = strings.TrimSuffix(wrapper, "SecurityScheme"), inner.fields()
		}
	}
	a, understood = kindAuth(kind, scheme, scopes)
	a.Description = cmp.Or(a.Description, scheme.get("description").text())
	return a, understood
}

// kindAuth takes only known members from the details, since others may be credentials.
func kindAuth(kind string, details fields, scopes []string) (a auth, understood bool) {
	switch fold(kind) {
	case "apikey":
		a = keyAuth(details.get("in", "location").text(), details.get("headerName", "name", "header").text())
	case "http", "httpauth":
		a = httpAuth(details.get("scheme").text())
	case "bearer", "bearertoken", "jwt", "basic":
		a = httpAuth(kind)
	case "oauth", "oauth2", "oauth2.0", "oauth2.1":
		return oauth(details, scopes), true
	case "openidconnect", "oidc":
		return openID(link(details.get("openIdConnectUrl")), scopes), true
	case "mtls", "mutualtls":
		a = customAuth("Present a TLS client certificate.")
	default:
		return auth{}, false
	}
	a.Description = strings.TrimSpace(a.Description + scopesNeeded(scopes))
	return a, true
}

// looseAuths finds authentication that is declared as early cards, catalogues and some servers do it.
func looseAuths(holder fields, depth int) []auth {
	var all []auth
	for _, name := range slices.Sorted(maps.Keys(holder)) {
		switch v := holder[name]; {
		case authMember.MatchString(name[strings.LastIndex(name, "/")+1:]) || name == "securityschemes" && !v.isObject():
			all = append(all, looseAuth(v, nil)...)
		case depth < 3 && (depth > 0 || slices.Contains([]string{"meta", "metadata", "annotations", "capabilities", "serverinfo"}, name)):
			all = append(all, looseAuths(v.fields(), depth+1)...)
		}
	}
	// Beside one that is understood, the likes of "authRequired": true add nothing.
	vague := func(a auth) bool { return a.unknown }
	if understood := slices.DeleteFunc(slices.Clone(all), vague); len(understood) > 0 {
		return understood
	}
	return all
}

// looseAuth reads a scheme's name, an object, or a list of alternatives. The details are what stands beside a name.
func looseAuth(v, details value) []auth {
	declared := v.fields()
	switch {
	case saysNone(v) || declared.get("required").kind() == 'f' || declared.get("optional").isTrue():
		return nil
	case v.isArray():
		var first []auth
		for _, item := range slices.Backward(v.items()) {
			first = looseAuth(item, details)
			if first == nil {
				return nil
			}
		}
		return first
	case declared.get("type").present():
		if a, understood := schemeAuth(declared, declared.get("scopes").texts()); understood {
			return []auth{a}
		}
		return looseAuth(declared.get("type"), v)
	case declared.get("schemes", "scheme", "methods", "method").present():
		if credentials := declared.get("credentials"); credentials.present() {
			v = credentials
		}
		return looseAuth(declared.get("schemes", "scheme", "methods", "method"), v)
	case v.kind() != '"':
		return []auth{unknownAuth("")}
	}
	if discovery := link(details); strings.Contains(discovery, "/.well-known/") {
		return []auth{openID(discovery, nil)}
	}
	if a, understood := kindAuth(v.text(), embedded(details).fields(), nil); understood {
		return []auth{a}
	}
	return []auth{httpAuth(v.text())}
}

func saysNone(v value) bool {
	switch v.kind() {
	case '"':
		return slices.Contains([]string{"", "none", "no", "false", "noauth", "public", "open", "anonymous", "optional"}, fold(v.text()))
	case '[', '{':
		return len(v.children(v.kind())) == 0
	}
	return !v.present() || v.kind() == 'f'
}
