package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/go-envparse"

	"github.com/skillnode/skillnode/internal/upstream"
)

// errPassedOver is for an entry that rightly gives no target.
var errPassedOver = errors.New("passed over")

var errSandboxed = errors.New("its client runs it in a sandbox, which skillnode has not, so it is not started; " +
	"to run it unconfined, follow an entry without sandboxEnabled")

var errHelper = errors.New("a command that makes its headers (headersHelper, http_headers_helper) is not supported; " +
	"give the headers in a sources file, or with import --header")

// server is an entry of a client's configuration, with the keys of every client.
type server struct {
	Type      string `json:"type"`
	Sandboxed bool   `json:"sandboxEnabled"` // VS Code

	URL               scalar            `json:"url"`
	HTTPURL           scalar            `json:"httpUrl"`   // Gemini CLI
	ServerURL         scalar            `json:"serverUrl"` // Windsurf
	URI               scalar            `json:"uri"`       // Goose
	Headers           map[string]scalar `json:"headers"`
	HTTPHeaders       map[string]scalar `json:"http_headers"`         // Codex
	EnvHTTPHeaders    map[string]string `json:"env_http_headers"`     // Codex
	BearerTokenEnvVar string            `json:"bearer_token_env_var"` // Codex
	RequestOptions    struct {
		Headers map[string]scalar `json:"headers"`
	} `json:"requestOptions"` // Continue

	Command     jsontext.Value    `json:"command"` // a program; in OpenCode a list, in Zed once an object
	Cmd         scalar            `json:"cmd"`     // Goose
	Args        []scalar          `json:"args"`
	Cwd         scalar            `json:"cwd"`
	Env         map[string]scalar `json:"env"`
	Envs        map[string]scalar `json:"envs"`        // Goose
	Environment map[string]scalar `json:"environment"` // OpenCode
	EnvFile     scalar            `json:"envFile"`
	EnvVars     []jsontext.Value  `json:"env_vars"` // Codex: names to pass on
	EnvKeys     []jsontext.Value  `json:"env_keys"` // Goose: the same
}

// serverExtras are the keys of an entry that need more than skillnode has.
type serverExtras struct {
	HeadersHelper     string `json:"headersHelper"`       // Claude Code
	HTTPHeadersHelper any    `json:"http_headers_helper"` // Codex
	Uses              string `json:"uses"`                // Continue
	Settings          any    `json:"settings"`            // Zed: all that an extension's entry has
	Enabled           *bool  `json:"enabled"`             // OpenCode: all that an override has
}

// serverSwitches are the keys of an entry that turn it, or some of its tools, off.
type serverSwitches struct {
	Enabled  *bool `json:"enabled"`
	Disabled bool  `json:"disabled"`

	EnabledTools   []string       `json:"enabled_tools"`   // Codex
	IncludeTools   []string       `json:"includeTools"`    // Gemini CLI
	AvailableTools []string       `json:"available_tools"` // Goose, where an empty list means all
	Tools          jsontext.Value `json:"tools"`           // Copilot CLI; in Codex a table of settings
	DisabledTools  []string       `json:"disabled_tools"`  // Codex, Windsurf
	ExcludeTools   []string       `json:"excludeTools"`    // Gemini CLI
}

type transport int

const (
	unstated transport = iota
	stdio
	streamable
	sse
	builtIn // the client serves it by itself
	webSocket
)

// transports has each client's words for "type".
var transports = map[string]transport{
	"": unstated, "stdio": stdio, "local": stdio, "sse": sse, "ws": webSocket, "websocket": webSocket,
	"http": streamable, "remote": streamable, "streamable-http": streamable, "streamable_http": streamable, "streamablehttp": streamable,
	"builtin": builtIn, "platform": builtIn, "frontend": builtIn, "inline_python": builtIn, "sdk": builtIn,
}

var (
	ownProgram = regexp.MustCompile(`(^|[/\\])skillnode(\.exe|@[^/]*)?$`)
	ownBridge  = regexp.MustCompile(`^http://(127\.0\.0\.1|localhost|\[::1\]):7470/mcp/?$`)
)

// readEntry returns a server's entry, and the tools that it and the client's other switches leave on.
func readEntry(l listing) (entry server, tools upstream.Switches, err error) {
	var own serverSwitches
	if err := cmp.Or(unmarshal(l.json, &entry, anyCase), unmarshal(l.json, &own, anyCase)); err != nil {
		return entry, tools, err
	}
	tools.On, err = own.enabledTools()
	tools.Off = slices.Concat(own.DisabledTools, own.ExcludeTools)
	tools = l.switches.apply(l.name, tools)
	if own.Disabled || own.Enabled != nil && !*own.Enabled || tools.On != nil && len(tools.On) == 0 {
		return entry, tools, errPassedOver
	}
	return entry, tools, err
}

func (r *reader) server(l listing, entry server, s scope) (upstream.Target, error) {
	transport, known := transports[strings.ToLower(entry.Type)]
	if transport == builtIn || l.name == "skillnode" {
		return upstream.Target{}, errPassedOver
	}
	if !known {
		return upstream.Target{}, fmt.Errorf("unknown type %s: use stdio, http or sse", quoted(entry.Type))
	}
	var extras serverExtras
	words, err := entry.commandLine()
	if err := cmp.Or(err, unmarshal(l.json, &extras, anyCase)); err != nil {
		return upstream.Target{}, err
	}
	address := cmp.Or(entry.HTTPURL, entry.URL, entry.ServerURL, entry.URI)
	isOverride := l.dialect.hasOverrides && extras.Enabled != nil && entry.Type == ""
	switch {
	case ownBridge.MatchString(string(address)) || startsSkillnode(words):
		return upstream.Target{}, errPassedOver
	case transport == webSocket:
		return upstream.Target{}, unsupportedTransport(entry.Type)
	case extras.Uses != "":
		return upstream.Target{}, errors.New(`"uses" is not supported; write out the server's "command" or "url"`)
	case address != "" && (extras.HeadersHelper != "" || extras.HTTPHeadersHelper != nil) && len(s.header) == 0:
		return upstream.Target{}, errHelper
	case address == "" && words == nil && (extras.Settings != nil || isOverride):
		return upstream.Target{}, errPassedOver
	case address == "" && words == nil:
		return upstream.Target{}, errors.New(`it has neither "command" nor "url"`)
	case address != "" && words != nil && transport == unstated:
		return upstream.Target{}, errors.New(`it has both "command" and "url"; keep one`)
	}

	x := expander{reader: r, scope: s, forms: anyVariable, workspace: l.workspace, dialect: l.dialect}
	t := upstream.Target{Name: l.name}
	x.own = entry.environment(&x)
	if address == "" || words != nil && transport == stdio {
		t.Command = entry.command(&x, words)
		t.Inherits = l.dialect.inherits
	} else {
		t.URL, t.SSE = strings.TrimSpace(x.expand(address)), transport == sse
		x.fail(checkURL(t.URL))
		t.Header = entry.header(&x)
	}
	if x.unset != nil {
		r.note(s, l.name, "it goes without %s, which the node's environment lacks", strings.Join(x.unset, ", "))
	}
	t.Variables = x.used
	return t, x.err
}

// startsSkillnode reports whether a command line has "skillnode mcp", also behind the likes of "go run".
func startsSkillnode(words []scalar) bool {
	i := slices.IndexFunc(words, func(word scalar) bool { return ownProgram.MatchString(string(word)) })
	return i >= 0 && slices.Contains(words[i:], "mcp")
}

// commandLine returns the program and its arguments, or nil.
func (s *server) commandLine() ([]scalar, error) {
	var program scalar
	var err error
	switch s.Command.Kind() {
	case 0, 'n':
		program = s.Cmd
	case '[':
		var words []scalar
		err = unmarshal(s.Command, &words)
		if len(words) > 0 {
			program, s.Args = words[0], slices.Concat(words[1:], s.Args)
		}
	case '{':
		var nested struct {
			Path scalar            `json:"path"`
			Args []scalar          `json:"args"`
			Env  map[string]scalar `json:"env"`
		}
		err = unmarshal(s.Command, &nested)
		program, s.Args, s.Env = nested.Path, nested.Args, nested.Env
	default:
		err = unmarshal(s.Command, (*string)(&program))
	}
	if err != nil {
		return nil, fmt.Errorf(`in "command": %w`, err)
	}
	if strings.TrimSpace(string(program)) == "" {
		return nil, nil
	}
	return slices.Concat([]scalar{program}, s.Args), nil
}

func (s *server) command(x *expander, words []scalar) *upstream.Command {
	if s.Sandboxed {
		x.fail(errSandboxed)
	}
	if !x.scope.local() {
		x.fail(errors.New("only a local file may start a command, and this came from standard input; save it as a file"))
	}
	c := &upstream.Command{
		Program: x.tilde(strings.TrimSpace(x.expand(words[0]))),
		Env:     x.own,
		Dir:     resolve(x.workspace, x.tilde(x.expand(s.Cwd))),
	}
	// Cursor takes a whole command line here. Its arguments must not pass for the program's name.
	if _, err := os.Stat(resolve(c.Dir, c.Program)); err != nil {
		fields := strings.Fields(c.Program)
		if len(fields) == 0 || strings.Contains(fields[0], "=") || strings.ContainsAny(c.Program, `"'`) {
			x.fail(errors.New(`"command" is no program; put arguments in "args" and variables in "env"`))
			return nil
		}
		c.Program, c.Args = fields[0], fields[1:]
	}
	for _, word := range words[1:] {
		c.Args = append(c.Args, x.argument(word))
	}
	return c
}

// environment returns the entry's variables: those of its envFile, and over them its own.
func (s *server) environment(x *expander) map[string]string {
	env := map[string]string{}
	if s.EnvFile != "" {
		text := x.readText(x.workspace, x.expand(s.EnvFile))
		fromFile, err := envparse.Parse(bytes.NewReader(text))
		if err != nil {
			x.fail(fmt.Errorf(`in "envFile": %w`, syntaxError("as NAME=value", text, err)))
		}
		maps.Copy(env, fromFile)
		x.own = fromFile
	}
	for _, passed := range slices.Concat(s.EnvVars, s.EnvKeys) {
		var name string
		if unmarshal(passed, &name) != nil {
			continue
		}
		if value, set := x.lookup(name); set {
			env[name] = x.use(name, value)
		}
	}
	for _, written := range []map[string]scalar{s.Env, s.Envs, s.Environment} {
		for _, name := range slices.Sorted(maps.Keys(written)) {
			if name == "" || strings.Contains(name, "=") {
				x.fail(errors.New(`a name in "env" is empty or has a "="`))
			}
			env[name] = x.expand(written[name])
		}
	}
	return env
}

func (s *server) header(x *expander) http.Header {
	header := merge(x.headers(s.HTTPHeaders), x.headers(s.Headers))
	header = merge(header, x.headers(s.RequestOptions.Headers))
	for _, name := range slices.Sorted(maps.Keys(s.EnvHTTPHeaders)) {
		if value, _ := x.lookup(s.EnvHTTPHeaders[name]); value != "" { // Codex leaves out the others
			header.Del(name)
			x.setHeader(header, name, x.env(s.EnvHTTPHeaders[name]))
		}
	}
	if s.BearerTokenEnvVar != "" {
		header.Del("Authorization")
		x.setHeader(header, "Authorization", "Bearer "+x.named("bearer_token_env_var", s.BearerTokenEnvVar))
	}
	return header
}

// enabledTools returns nil if the entry allows every tool.
func (s *serverSwitches) enabledTools() ([]string, error) {
	var tools []string
	switch {
	case s.EnabledTools != nil:
		tools = s.EnabledTools
	case s.IncludeTools != nil:
		tools = slices.Clone(s.IncludeTools)
		for i, tool := range tools {
			tools[i], _, _ = strings.Cut(tool, "(") // NAME(ARGUMENTS) allows the whole tool
		}
	case len(s.AvailableTools) > 0:
		tools = s.AvailableTools
	case s.Tools.Kind() == '"':
		var list string
		if err := unmarshal(s.Tools, &list); err != nil {
			return nil, err
		}
		tools = strings.Split(strings.ReplaceAll(list, " ", ""), ",")
	case s.Tools.Kind() == '[':
		if err := unmarshal(s.Tools, &tools); err != nil {
			return nil, fmt.Errorf(`in "tools": %w`, err)
		}
	}
	if slices.Contains(tools, "*") {
		return nil, nil
	}
	return tools, nil
}
