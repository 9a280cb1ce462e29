package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"

	"github.com/skillnode/skillnode/skill"
)

// maxHandwritten is the limit on a file that is not plain JSON. The parsers of TOML and YAML
// compare each key of a table with all the others, and that of commented JSON recurses without a bound.
const maxHandwritten = 256 << 10

var errTooLarge = fmt.Errorf("it is not plain JSON, and over the limit of %d KiB for any other syntax", maxHandwritten>>10)

type kind int

const (
	savedDescription kind = iota
	clientConfiguration
	sourcesFile
)

type object = map[string]jsontext.Value

// document is a file as JSON, whatever syntax it was written in.
type document struct {
	kind kind
	json jsontext.Value
	keys map[string]bool // at its top, in lower case
}

// These tell the syntax of a file whose name does not.
var (
	looksJSON = regexp.MustCompile("^\\s*(\\{|//|/\\*|```json)")
	looksRPC  = regexp.MustCompile(`^\s*\{\s*"(jsonrpc|result)"\s*:`)
	looksTOML = regexp.MustCompile(`(?m)^\s*\[*\s*(mcp_servers|sources)\s*[.=\]]`)
	looksYAML = regexp.MustCompile(`(?m)^(extensions|mcpServers|sources):`)
)

// ListsSources reports whether data is an MCP client's configuration or a sources file.
func ListsSources(data []byte) bool {
	doc, err := decode("", data)
	return err == nil && doc.kind != savedDescription
}

func decode(path string, data []byte) (document, error) {
	text, err := skill.Text(data)
	if err != nil {
		return document{}, err
	}
	var toJSON func([]byte) ([]byte, error)
	fallback := clientConfiguration // no description is saved as TOML or YAML
	extension := strings.ToLower(filepath.Ext(path))
	switch {
	case extension == ".toml":
		toJSON = fromTOML
	case extension == ".yaml" || extension == ".yml":
		toJSON = fromYAML
	case len(bytes.TrimSpace(text)) == 0:
		return document{}, errors.New("it is empty")
	case looksRPC.Match(text): // perhaps several answers, one to a line
		return document{kind: savedDescription}, nil
	case looksJSON.Match(text):
		toJSON, fallback = fromJSONC, savedDescription
	case looksTOML.Match(text):
		toJSON = fromTOML
	case looksYAML.Match(text):
		toJSON = fromYAML
	default:
		return document{kind: savedDescription}, nil
	}
	text, err = toJSON(text)
	if err != nil {
		return document{}, err
	}
	var top object
	if err := unmarshal(text, &top); err != nil {
		return document{}, err
	}
	doc := document{kind: kindOf(path, top), json: text, keys: map[string]bool{}}
	if doc.kind == savedDescription {
		doc.kind = fallback
		if servers := flatServers(top); servers != nil {
			top = nil
			doc.kind = clientConfiguration
			doc.json, err = json.Marshal(map[string]object{"mcpServers": servers})
		}
	}
	for key := range top {
		doc.keys[strings.ToLower(key)] = true
	}
	return doc, err
}

func kindOf(path string, top object) kind {
	if defaultFileOf(path) != "" {
		return clientConfiguration
	}
	isPlugin := filepath.Base(path) == "plugin.json" && top["mcpServers"] != nil // which may also list its skills
	if !isPlugin && (top["tools"].Kind() == '[' || top["skills"].Kind() == '[') {
		return savedDescription
	}
	found := savedDescription
	for key, value := range top {
		switch strings.ToLower(key) {
		case "sources":
			return sourcesFile
		case "mcpservers":
			if value.Kind() != 'n' {
				found = clientConfiguration
			}
		case "mcp_servers", "servers", "mcp", "context_servers", "projects":
			if value.Kind() == '{' && !isEntry(value) { // a flat file's server may have such a name
				found = clientConfiguration
			}
		}
	}
	return found
}

func fromJSONC(text []byte) ([]byte, error) {
	if jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true)) {
		return text, nil
	}
	if len(text) > maxHandwritten {
		return nil, errTooLarge
	}
	standard, err := hujson.Standardize(append(text, '\n')) // a last comment needs its line's end
	if err != nil {
		return nil, syntaxError("JSON", text, err)
	}
	return standard, nil
}

func fromTOML(text []byte) ([]byte, error) {
	if len(text) > maxHandwritten {
		return nil, errTooLarge
	}
	var top map[string]any
	err := toml.Unmarshal(text, &top)
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := located.Position()
		err = fmt.Errorf("line %d, column %d: %w", line, column, err)
	}
	if err != nil {
		return nil, syntaxError("TOML", text, err)
	}
	return json.Marshal(top)
}

func fromYAML(text []byte) ([]byte, error) {
	if len(text) > maxHandwritten {
		return nil, errTooLarge
	}
	var top map[string]any
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var root yaml.Node
		var next map[string]any
		err := decoder.Decode(&root)
		if errors.Is(err, io.EOF) {
			return json.Marshal(top)
		}
		if err == nil {
			keepSpelling(&root)
			err = root.Decode(&next)
		}
		switch {
		case err != nil:
			return nil, syntaxError("YAML", text, err)
		case top == nil:
			top = next
		case next != nil:
			return nil, fmt.Errorf("line %d: a second YAML document; keep one in a file", root.Line)
		}
	}
}

// keepSpelling makes strings of numbers and dates, so that 1.10 and 007 reach a command as they were written.
func keepSpelling(node *yaml.Node) {
	if node.Tag == "!!int" || node.Tag == "!!float" || node.Tag == "!!timestamp" {
		node.Tag = "!!str"
	}
	for _, child := range node.Content {
		keepSpelling(child)
	}
}

var (
	position = regexp.MustCompile(`line (\d+)(, column \d+)?`)
	repeated = regexp.MustCompile(`already (defined|exists)`)
)

// syntaxError keeps only the position from a parser's error, since the rest may quote a secret.
func syntaxError(syntax string, text []byte, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file ends too soon; it was cut short, or lacks a closing quote, ] or }")
	}
	var at, near string
	if match := position.FindStringSubmatch(err.Error()); match != nil {
		at = match[0] + ": "
		number, _ := strconv.Atoi(match[1])
		lines := strings.Split(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n")
		end := min(number, len(lines))
		near = strings.Join(lines[max(0, end-2):end], "") // a parser may notice a line late
	}
	cause := "this is not valid " + syntax
	switch {
	case repeated.MatchString(err.Error()):
		cause = "a key is repeated; keep one"
	case bytes.HasPrefix(bytes.TrimSpace(text), []byte("```")):
		cause = "a Markdown code fence; keep only what is between the fences"
	case strings.Contains(near, "\r"):
		cause = "lines end in CR alone; save the file with LF or CRLF"
	case strings.ContainsFunc(near, isInvisible):
		cause += "; remove the no-break space or other invisible character"
	case strings.ContainsAny(near, "“”‘’"):
		cause += "; use straight quotes"
	case syntax == "YAML" && bytes.Contains(text, []byte("\n\t")):
		cause += "; indent with spaces, not tabs"
	}
	return errors.New(at + cause)
}

// isInvisible reports the characters beyond ASCII that come along unseen when text is pasted.
func isInvisible(r rune) bool { return r > unicode.MaxASCII && !unicode.IsPrint(r) }

// unmarshal is json.Unmarshal with errors that name the key and never quote its value.
func unmarshal(text []byte, into any, options ...json.Options) error {
	err := json.Unmarshal(text, into, options...)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return fmt.Errorf("the key %s is repeated; keep one", quoted(syntax.JSONPointer.LastToken()))
		}
		return fmt.Errorf("%s is not valid JSON", place(syntax.JSONPointer))
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		if errors.Is(err, json.ErrUnknownName) {
			return fmt.Errorf("%w %s", errUnknownKey, quoted(semantic.JSONPointer.LastToken()))
		}
		return fmt.Errorf("%s cannot be %s", place(semantic.JSONPointer), kindNames[semantic.JSONKind])
	}
	return err
}

var (
	errUnknownKey = errors.New("unknown key")
	kindNames     = map[jsontext.Kind]string{'"': "a string", '0': "a number", 't': "true", 'f': "false", '[': "a list", '{': "an object"}
)

func place(pointer jsontext.Pointer) string {
	if pointer == "" {
		return "it"
	}
	return quoted(string(pointer[1:]))
}

// scalar is a string, or a number or boolean as it was written. Null is empty.
type scalar string

func (s *scalar) UnmarshalJSON(text []byte) error {
	switch jsontext.Value(text).Kind() {
	case '0', 't', 'f':
		*s = scalar(text)
		return nil
	}
	return json.Unmarshal(text, (*string)(s))
}
