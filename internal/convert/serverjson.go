package convert

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/serverjson"
	"github.com/skillnode/skillnode/skill"
)

// serverJSON has only the members that may be published. Its remotes and packages go into the Server last.
type serverJSON struct {
	serverjson.Server
	remotes  []remote
	packages []pkg
}

// A remote is a running server's transport.
type remote struct {
	serverjson.Transport
	at       address
	declared []auth // in members that the specification lacks
}

type input = serverjson.Input

// readServer reads a server.json. It returns the secrets that it knew or found in it.
func (src *Source) readServer(raw value) (serverJSON, secrets) {
	known := src.secrets.with(serverSecrets(raw.only("remotes", "packages")))
	f := known.leaveOut(raw).fields()
	var s serverJSON
	s.Server = serverjson.Server{
		Name: f.get("name").text(), Title: f.get("title").text(), Description: f.get("description").text(),
		Version:    cmp.Or(f.get("version").text(), f.get("versionDetail").fields().get("version").text()),
		WebsiteURL: link(f.get("websiteUrl")),
		Repository: readRepository(f.get("repository").fields()),
	}
	for _, item := range f.get("icons").items() {
		if icon := item.fields(); icon.get("src").text() != "" {
			s.Icons = append(s.Icons, serverjson.Icon{
				Src: icon.get("src").text(), MimeType: icon.get("mimeType").text(), Sizes: icon.get("sizes").texts(), Theme: icon.get("theme").text(),
			})
		}
	}
	cleaned := f.get("remotes").items()
	for i, item := range raw.fields().get("remotes").items() {
		if i >= len(cleaned) { // an item that is no object was left out
			break
		}
		r := readRemote(cleaned[i].fields())
		url := item.fields().get("url").text()
		if names := variables(url); strings.HasPrefix(url, "{") && names != nil { // a descriptor's URL must have a scheme
			url = r.withScheme(url, names[0])
		}
		if at, ok := src.address(url); ok {
			r.at = at.callable()
			s.remotes = append(s.remotes, r)
		}
	}
	for _, item := range f.get("packages").items() {
		if p := readPackage(item.fields()); p.Identifier != "" {
			s.packages = append(s.packages, p)
		}
	}
	return s, known
}

// withScheme takes a URL that starts with a variable. It fills that in if it can, and else makes it stand for what follows https://.
func (r remote) withScheme(url, name string) string {
	base := r.Variables[name]
	if given := cmp.Or(base.Value, base.Default); strings.Contains(given, "://") {
		return strings.Replace(url, "{"+name+"}", given, 1)
	}
	if strings.HasPrefix(url, "{"+name+"}://") {
		return strings.Replace(url, "{"+name+"}", cmp.Or(base.Value, base.Default, "https"), 1)
	}
	base.IsRequired = true
	base.Description = strings.TrimSpace("Give it without https://. " + base.Description)
	for i, choice := range base.Choices {
		base.Choices[i] = strings.TrimPrefix(choice, "https://")
	}
	r.Variables[name] = base
	return "https://" + url
}

func readRepository(f fields) serverjson.Repository {
	return serverjson.Repository{
		URL: f.get("url").text(), Source: f.get("source").text(), ID: f.get("id").text(), Subfolder: f.get("subfolder").text(),
	}
}

// serverSecrets finds the values of secret inputs and the credentials of URLs, to keep them out of other text.
func serverSecrets(v value) []string {
	f := v.fields()
	name := f.get("name").text()
	found := strip(f.get("url").text(), isCredential).credentials
	if f.get("isSecret").isTrue() || secretName.MatchString(name) && !isPlainSetting(name, f) {
		for _, given := range []string{f.get("value").text(), f.get("default").text()} {
			if words := strings.Fields(given); len(words) > 0 && !placeholder.MatchString(given) {
				found = append(found, words[len(words)-1])
			}
		}
	}
	for _, child := range slices.Concat(v.items(), slices.Collect(maps.Values(f))) {
		found = append(found, serverSecrets(child)...)
	}
	return found
}

func readRemote(f fields) remote {
	r := remote{declared: readSecurity(f).of(nil)}
	r.Type, r.Variables = mcpTransport(f.get("type", "transportType").text()), readVariables(f)
	for _, item := range f.get("headers").items() {
		if header := readInput(item.fields().get("name").text(), item.fields(), ""); header.Name != "" {
			r.Headers = append(r.Headers, header)
		}
	}
	r.Headers = append(r.Headers, sentHeaders(headerMap(f.get("headers")))...)
	return r
}

func readVariables(holder fields) map[string]input {
	all := map[string]input{}
	for name, v := range holder.get("variables").members() {
		variable := readInput(name, v.fields(), "")
		variable.Name, variable.Variables = "", nil
		all[name] = variable
	}
	return all
}

// numericSecret matches the name of a credential that may be a number, such as a PIN.
var numericSecret = regexp.MustCompile(`(?i)pass|pwd|secret|key|pin|otp|code`)

// isPlainSetting reports whether an input is a boolean, a number or a choice, and so no secret although its name suggests one.
func isPlainSetting(name string, f fields) bool {
	var fits func(given string) bool
	choices := f.get("choices").texts()
	switch format := f.get("format").text(); {
	case len(choices) > 1:
		fits = func(given string) bool { return slices.Contains(choices, given) }
	case format == "boolean":
		fits = func(given string) bool { return strings.EqualFold(given, "true") || strings.EqualFold(given, "false") }
	case format == "number" && !secretName.MatchString(name) && !numericSecret.MatchString(name):
		fits = func(given string) bool { return strings.Trim(given, "-.0123456789") == "" }
	default:
		return false
	}
	return !slices.ContainsFunc(append(choices, f.get("value").text(), f.get("default").text()), func(given string) bool {
		return given != "" && (!fits(given) || holdsSecret("", given, ""))
	})
}

// readInput keeps a value only if it is a template, or plainly no secret. No word of public is one.
func readInput(name string, f fields, public string) input {
	in := input{
		Name: name, Description: f.get("description").text(), Format: serverjson.Format(f.get("format").text()), Variables: readVariables(f),
		IsRequired: f.get("isRequired", "required").isTrue(), Optional: f.get("isRequired", "required").kind() == 'f',
	}
	secret := f.get("isSecret", "secret")
	hasSecretName := secretName.MatchString(name) || credentialName.MatchString(name) && secret.kind() != 'f'
	in.IsSecret = secret.isTrue() || hasSecretName && !isPlainSetting(name, f)
	isSecretItself := in.IsSecret
	given := f.get("value").text()
	for _, variable := range variables(given) {
		in.IsSecret = in.IsSecret || in.Variables[variable].IsSecret || credentialName.MatchString(variable)
	}
	harmless := func(text string) string {
		literal := strings.TrimSpace(placeholder.ReplaceAllString(text, ""))
		switch scheme, _, _ := strings.Cut(text, " "); {
		case literal != text && (len(literal) < 12 || !isSecretItself || strings.HasSuffix(literal, "=")) && !holdsSecret("", literal, public):
			return text
		case in.IsSecret && authScheme(scheme) != "":
			return authScheme(scheme)
		case in.IsSecret || holdsSecret("", literal, public):
			return ""
		}
		return text
	}
	in.Value, in.Default = harmless(given), harmless(f.get("default").text())
	if !in.IsSecret {
		in.IsRequired = in.IsRequired || given != in.Value // it was fixed, and a caller must now find it out
		in.Choices = f.get("choices").texts()
		if slices.ContainsFunc(in.Choices, func(choice string) bool { return harmless(choice) != choice }) {
			in.Choices = nil
		}
	}
	return in
}

// authScheme returns the template of a header whose value starts with that word, if it names a scheme.
func authScheme(word string) string {
	if slices.Contains([]string{"bearer", "basic", "token", "apikey"}, strings.ToLower(word)) {
		return word + " {token}"
	}
	return ""
}

// isRoutine tells a header that a client sets by itself, and that lets nobody in.
func isRoutine(header string) bool {
	return slices.Contains([]string{"accept", "content-type", "user-agent", "mcp-protocol-version", "a2a-version"}, strings.ToLower(header))
}

// sentHeaders returns the headers that a server was read with, without their values. A caller needs those that may be credentials.
func sentHeaders(header http.Header) []input {
	var all []input
	for _, name := range slices.Sorted(maps.Keys(header)) {
		given := strings.Join(header[name], " ")
		scheme, rest, _ := strings.Cut(given, " ")
		switch {
		case name == "" || isRoutine(name):
		case credentialName.MatchString(name) || holdsSecret(name, given, "") || rest != "" && authScheme(scheme) != "":
			all = append(all, input{Name: name, IsRequired: true, IsSecret: true, Value: authScheme(scheme)})
		default:
			all = append(all, input{Name: name, Description: "A setting that its publisher sends."})
		}
	}
	return all
}

// headerAuths returns what the headers ask of a caller.
func headerAuths(headers []input) []auth {
	var all, alternatives []auth
	declared := false
	for _, h := range headers {
		given := cmp.Or(h.Value, h.Default)
		a := headerAuth(h.Name, h.Description)
		if h.IsSecret && given != "" {
			a.Description = strings.TrimSpace(fmt.Sprintf("Send it as %s: %s. %s", h.Name, given, h.Description))
		}
		scheme, _, _ := strings.Cut(strings.ToLower(given), " ")
		if strings.EqualFold(h.Name, "Authorization") && (scheme == "bearer" || scheme == "basic") {
			a.scheme = scheme
		}
		switch {
		case h.IsSecret && h.Optional:
			all = append(all, advice("It takes a credential in the "+h.Name+" header, but needs none."))
		case h.IsSecret && h.IsRequired:
			all, declared = append(all, a), true
		case h.IsSecret:
			alternatives = append(alternatives, a)
		case h.Value != "" || h.IsRequired && given != "":
			all = append(all, advice(fmt.Sprintf("Send the header %s: %s.", h.Name, given)))
		case h.IsRequired:
			all = append(all, customAuth(a.instructions(), h.Name))
		}
	}
	// Credentials that are not said to be required are alternatives to one another, so the first stands for them.
	if !declared && alternatives != nil {
		all = append(all, alternatives[0])
	}
	return all
}

// complete names in the remote all that a caller must fill in, and returns the authentication that this is.
func (r *remote) complete(declared []auth) []auth {
	auths := slices.Concat(declared, r.declared)
	fromHeaders := slices.DeleteFunc(headerAuths(r.Headers), func(a auth) bool { return sends(auths, a.header) })
	auths = slices.Concat(auths, fromHeaders, r.at.auths(r.Variables))

	r.URL, r.Headers = r.at.template(), slices.Clone(r.Headers)
	if r.Type == "" {
		r.Type = serverjson.Streamable
		if strings.HasSuffix(withoutQuery(r.URL), "/sse") {
			r.Type = serverjson.SSE
		}
	}
	given := r.Variables
	r.Variables = map[string]input{}
	for _, name := range variables(r.URL) {
		variable, described := given[name]
		variable.IsRequired = variable.IsRequired || !described
		variable.IsSecret = variable.IsSecret || r.at.isSecret(name) || !strings.Contains(r.at.url, "{"+name+"}")
		r.Variables[name] = variable
	}
	for _, a := range auths {
		if a.header != "" && !slices.ContainsFunc(r.Headers, func(h input) bool { return strings.EqualFold(h.Name, a.header) }) {
			r.Headers = append(r.Headers, input{Name: a.header, Description: a.instructions(), IsRequired: true, IsSecret: true})
		}
	}
	for i, h := range r.Headers {
		if strings.HasSuffix(h.Value, " {token}") && len(h.Variables) == 0 {
			r.Headers[i].Variables = map[string]input{"token": {IsRequired: true, IsSecret: true}}
		}
	}
	return auths
}

// inputs returns the variables of the URL that are no credentials.
func (r remote) inputs() []skill.Parameter {
	var all []skill.Parameter
	for _, name := range variables(r.URL) {
		variable := r.Variables[name]
		if variable.IsSecret {
			continue
		}
		p := skill.Parameter{Name: name, Type: "string", Required: true}
		p.Description = strings.TrimSpace(fmt.Sprintf("Goes in place of {%s} in the endpoint's URL. %s", name, variable.Description))
		if given := cmp.Or(variable.Value, variable.Default); given != "" {
			p.Default = jsontext.Value(quote(given))
		}
		if variable.Choices != nil {
			p.Schema = jsontext.Value(encode(map[string][]string{"enum": variable.Choices}))
		}
		all = append(all, p)
	}
	return all
}

// way is how a descriptor says to reach a server or an agent.
type way struct {
	at        address
	transport string // empty if the source does not say
	auths     []auth
	inputs    []skill.Parameter
	advice    string // on running a package
}

// reach returns the best way to a server, and false if there is none. It leaves
// s ready to be published, with the target's endpoint as its only address if there is one.
func (src *Source) reach(s *serverJSON, declared []auth) (way, bool) {
	best := max(0, slices.IndexFunc(s.remotes, func(r remote) bool { return r.Type != serverjson.SSE })) // SSE is obsolete
	if src.endpoint.url != "" {
		var r remote
		if s.remotes != nil {
			r = s.remotes[best]
		}
		r.at, declared = src.endpointFor(r.at, r.Variables, declared)
		s.remotes, s.packages, best = []remote{r}, nil, 0
	}
	var w way
	for i := range s.remotes {
		r := &s.remotes[i]
		transport := string(r.Type)
		auths := r.complete(declared)
		if i == best {
			w = way{at: r.at, transport: transport, auths: auths, inputs: r.inputs()}
		}
	}
	if s.remotes == nil && s.packages != nil {
		w = s.packages[0].way()
		w.auths = slices.Concat(declared, w.auths)
	}
	return w, w.at.url != ""
}

// published returns the server's JSON, within the schema's limits.
func (s serverJSON) published() jsontext.Value {
	for _, r := range s.remotes {
		s.Remotes = append(s.Remotes, r.Transport)
	}
	for _, p := range s.packages {
		s.Packages = append(s.Packages, p.Package)
	}
	s.Complete()
	return jsontext.Value(encode(s.Server))
}

func mcpTransport(name string) serverjson.TransportType {
	name = strings.ToLower(name)
	switch {
	case strings.Contains(name, "http") || strings.Contains(name, "streamable"):
		return serverjson.Streamable
	case name == string(serverjson.SSE):
		return serverjson.SSE
	}
	return ""
}
