package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/skill"
)

const (
	braced = `\$\{(?:[^{}]|\$\{[^{}]*\})*\}`         // ${NAME}, ${env:NAME}, ${NAME:-default}, ${input:ID}
	tagged = `\{(?:env|file):[^{}]+\}`               // OpenCode
	bare   = `\B\$[A-Z_][A-Z0-9_]*\b`                // Gemini CLI and Copilot CLI
	double = `\$\{\{ *(?:secrets|inputs)\.\w+ *\}\}` // Continue
)

var (
	bracedVariable = regexp.MustCompile(braced + `|\$\{`)
	anyVariable    = regexp.MustCompile(braced + "|" + tagged + "|" + double + "|" + bare)
	// In an argument with a space, $NAME is more likely meant for a shell.
	scriptVariable = regexp.MustCompile(braced + "|" + tagged + "|" + double)
	// eagerVariable takes $NAME in any place and any case.
	eagerVariable = regexp.MustCompile(scriptVariable.String() + `|\$[A-Za-z_]\w*`)
	variableName  = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// workspaceAlias matches what a client puts in the environment, and so is the workspace only where that lacks it.
	workspaceAlias = regexp.MustCompile(`^((CURSOR_|CODEX_)?PLUGIN_ROOT|CLAUDE_PROJECT_DIR)$`)
)

// expander fills in the variables of one entry. It remembers its first failure, so callers check once.
type expander struct {
	reader      *reader
	scope       scope
	dialect     dialect
	forms       *regexp.Regexp
	workspace   string            // where relative paths start
	own         map[string]string // the entry's variables, for a name that the environment lacks
	inArguments bool              // it has come to a command's arguments, which are expanded last

	used  []upstream.Variable
	unset []string // the names that the client lets pass
	err   error
}

func (x *expander) fail(err error) { x.err = cmp.Or(x.err, err) }

func (x *expander) expand(text scalar) string {
	return cmp.Or(x.dialect.forms, x.forms).ReplaceAllStringFunc(string(text), func(reference string) string {
		switch {
		case reference == "${":
			x.fail(errors.New("a ${ lacks its }"))
			return ""
		case reference[0] == '{':
			return x.variable(reference, reference[1:len(reference)-1])
		case strings.HasPrefix(reference, "${{"):
			return x.env(strings.TrimPrefix(strings.Trim(reference, "${ }"), "secrets."))
		case reference[1] == '{':
			return x.variable(reference, reference[2:len(reference)-1])
		}
		if _, set := x.lookup(reference[1:]); set {
			return x.env(reference[1:])
		}
		if reference != strings.ToUpper(reference) || x.inArguments && strings.Contains(string(text), " ") {
			return reference // more likely a script's own
		}
		return x.ifUnset(reference) // unnamed in any message, since it may be a password
	})
}

// ifUnset returns what the client puts in place of a reference to a variable that is not set.
func (x *expander) ifUnset(reference string) string {
	if x.dialect.blanks != "" && strings.HasPrefix(reference, x.dialect.blanks) {
		return ""
	}
	return reference
}

// argument expands one of a command's.
func (x *expander) argument(word scalar) string {
	if x.dialect.literalArgs {
		return string(word)
	}
	x.inArguments = true
	x.forms = anyVariable
	if strings.Contains(string(word), " ") {
		x.forms = scriptVariable
	}
	if x.dialect.keepsTilde {
		return x.expand(word)
	}
	return x.tilde(x.expand(word))
}

// variable returns the value of a reference, given what stands between its braces.
func (x *expander) variable(reference, inside string) string {
	name, fallback, hasFallback := strings.Cut(inside, ":-")
	switch name {
	case "workspaceFolder", "workspaceRoot", "workspacePath", "extensionPath", "CLAUDE_PLUGIN_ROOT":
		return x.workspace
	case "workspaceFolderBasename":
		return filepath.Base(x.workspace)
	case "userHome":
		return x.home()
	case "pathSeparator", "/":
		return string(filepath.Separator)
	}
	if id, ok := strings.CutPrefix(inside, "input:"); ok {
		x.fail(fmt.Errorf("only a person can fill in the input %s; use an environment variable, as in ${env:NAME}", quoted(id)))
		return ""
	}
	if key, ok := strings.CutPrefix(name, "user_config."); ok {
		x.fail(fmt.Errorf("only its client has the plugin's option %s; use an environment variable, as in ${NAME}", quoted(key)))
		return ""
	}
	if path, ok := strings.CutPrefix(inside, "file:"); ok {
		return x.use("{file:"+path+"}", strings.TrimSpace(string(x.readText(filepath.Dir(x.scope.file()), path))))
	}
	name = strings.TrimPrefix(name, "env:")
	switch value, set := x.lookup(name); {
	case !set && workspaceAlias.MatchString(name):
		return x.workspace
	case !set && x.inArguments && x.dialect.keepsScripts && reference[0] == '$' && !variableName.MatchString(name):
		return reference
	case value == "" && hasFallback:
		return x.use(name, x.expand(scalar(fallback)))
	case !set && x.dialect.allowsUnset && variableName.MatchString(name) && name != "CLAUDE_PLUGIN_DATA": // which its client would set
		if !slices.Contains(x.unset, name) {
			x.unset = append(x.unset, name)
		}
		return x.ifUnset(reference)
	}
	return x.env(name)
}

func (x *expander) lookup(name string) (string, bool) {
	if x.reader.lookupEnv != nil {
		if value, set := x.reader.lookupEnv(name); set {
			return value, true
		}
	}
	value, set := x.own[name]
	return value, set
}

// env returns a variable that must be set.
func (x *expander) env(name string) string {
	value, set := x.lookup(name)
	switch {
	case set:
	case variableName.MatchString(name):
		x.fail(fmt.Errorf("the environment variable %s is not set", name))
	default:
		x.fail(errors.New("a variable is not of the form ${NAME}, ${env:NAME} or ${NAME:-default}"))
	}
	return x.use(name, value)
}

// named returns the variable that a key names. People put the secret itself
// there by mistake, so a message repeats only what is spelled as names are.
func (x *expander) named(key, name string) string {
	if _, set := x.lookup(name); !set && (name != strings.ToUpper(name) || !variableName.MatchString(name)) {
		x.fail(fmt.Errorf("%q must name an environment variable that is set", key))
	}
	return x.env(name)
}

func (x *expander) use(name, value string) string {
	if v := (upstream.Variable{Name: name, Value: value}); value != "" && !slices.Contains(x.used, v) {
		x.used = append(x.used, v)
	}
	return value
}

func (x *expander) home() string {
	home, _ := x.lookup("HOME")
	profile, _ := x.lookup("USERPROFILE")
	if home == "" && profile == "" {
		x.fail(errors.New("the environment variable HOME is not set"))
	}
	return cmp.Or(home, profile)
}

func (x *expander) tilde(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return x.home() + path[1:]
	}
	return path
}

// readText returns a file that the entry names, by a path that starts at dir.
func (x *expander) readText(dir, path string) []byte {
	if !x.scope.local() {
		x.fail(errors.New("it names a file of secrets, which standard input may not; save it as a file"))
		return nil
	}
	data, err := x.reader.read(resolve(dir, x.tilde(path)))
	if err == nil {
		data, err = skill.Text(data)
	}
	x.fail(err)
	return data
}

// headers expands the values of those that were written down.
func (x *expander) headers(written map[string]scalar) http.Header {
	header := http.Header{}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		x.setHeader(header, name, x.expand(written[name]))
	}
	return header
}

func (x *expander) setHeader(header http.Header, name, value string) {
	value = strings.TrimSpace(value)
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		x.fail(errors.New("a header's name has a space, a colon or another character that HTTP forbids"))
	case !httpguts.ValidHeaderFieldValue(value) || strings.ContainsFunc(value, isInvisible):
		x.fail(fmt.Errorf("the header %s has a line break, a no-break space or another invisible character", name))
	case header.Values(name) != nil:
		x.fail(fmt.Errorf("the header %s is given twice; keep one", name))
	}
	header.Set(name, value)
}
