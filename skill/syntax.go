package skill

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	notUTF8   = "this is not UTF-8 text; save the file as UTF-8"
	jsonSpace = " \t\r\n"
)

// outline is what must be known of a document to choose its schema.
type outline struct {
	protocol        Protocol
	listsSkills     bool // it has an index's telltale member
	describesASkill bool // it has one of a descriptor's
}

func (o outline) isIndex() bool { return o.listsSkills && !o.describesASkill }

// survey checks that text is one JSON object, with no repeated member and
// within MaxDepth, and returns its outline.
func survey(text []byte) (outline, error) {
	var (
		o          outline
		top, inner string // the names of the members being read, at depths 1 and 2
	)
	dec := jsontext.NewDecoder(bytes.NewBuffer(text))
	for {
		token, err := dec.ReadToken()
		if err != nil {
			return o, explainSyntax(text, err)
		}
		depth := dec.StackDepth()
		if depth == 0 {
			break
		}
		if depth > MaxDepth {
			return o, tooDeep(dec.StackPointer())
		}
		if token.Kind() != '"' || depth > 2 {
			continue
		}
		container, count := dec.StackIndex(depth)
		isName := count%2 == 1
		switch {
		case container != '{':
		case depth == 1 && isName:
			top = token.String()
			o.listsSkills = o.listsSkills || strings.EqualFold(top, "skills")
			o.describesASkill = o.describesASkill || top == "capability_type" || top == "endpoint"
		case depth == 1 || top != "protocol":
		case isName:
			inner = token.String()
		case inner == "version":
			o.protocol.Version = token.String()
		}
	}
	if rest := bytes.TrimLeft(text[dec.InputOffset():], jsonSpace); len(rest) > 0 {
		cause := "more text follows the document; keep one JSON object per file"
		if isComment(rest) {
			cause = noComments
		}
		return o, syntaxError(text, len(text)-len(rest), cause)
	}
	if kind := jsontext.Value(text).Kind(); kind != '{' {
		actual := "a single value"
		if kind == '[' {
			actual = "an array"
		}
		return o, invalid(nil, Fault{
			Message:  "the document is " + actual + "; write one JSON object",
			Expected: "an object",
			Actual:   actual,
		})
	}
	return o, nil
}

func explainSyntax(text []byte, err error) error {
	var syntax *jsontext.SyntacticError
	if !errors.As(err, &syntax) { // reading from memory leaves only io.EOF
		return invalid(nil, Fault{
			Message:  "the document is empty; write one JSON object",
			Expected: "an object",
			Actual:   "nothing",
		})
	}
	offset := min(int(syntax.ByteOffset), len(text))
	failure := syntaxError(text, offset, likelyCause(text, offset, syntax))
	failure.Faults[0].Path = pointer(syntax.JSONPointer)
	return failure
}

const noComments = "JSON has no comments; remove this one"

func isComment(text []byte) bool {
	return bytes.HasPrefix(text, []byte("//")) || bytes.HasPrefix(text, []byte("/*")) || bytes.HasPrefix(text, []byte("#"))
}

// likelyCause names the slip that people usually make where the decoder stopped.
func likelyCause(text []byte, offset int, err *jsontext.SyntacticError) string {
	rest := text[offset:]
	next, width := utf8.DecodeRune(rest)
	before := bytes.TrimRight(text[:offset], jsonSpace)
	fromComma := bytes.TrimLeft(text[len(bytes.TrimSuffix(before, []byte(","))):], jsonSpace)
	afterComma, hasComma := bytes.CutPrefix(fromComma, []byte(","))
	afterComma = bytes.TrimLeft(afterComma, jsonSpace)
	said := err.Err.Error()
	inString := strings.Contains(said, "in string")

	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Sprintf("the member %q is repeated; keep one", clip(err.JSONPointer.LastToken()))
	case errors.Is(err, io.ErrUnexpectedEOF):
		return "the document ends too soon; it was cut short, or lacks a closing quote, ] or }"
	case next == 0:
		return "a zero byte, as in UTF-32 or in UTF-16 without a byte order mark; save the file as UTF-8"
	case next == utf8.RuneError && width == 1:
		return notUTF8
	case strings.Contains(said, "surrogate"):
		return `a \u escape spells half of a character; complete it or remove it`
	case inString && next == '\\':
		return said + `; write a backslash as \\`
	case inString:
		return `a line break or control character inside a string; close the string, or write it as \n or \t`
	case hasComma && (bytes.HasPrefix(afterComma, []byte("}")) || bytes.HasPrefix(afterComma, []byte("]"))):
		return "a trailing comma; remove it"
	case isComment(rest):
		return noComments
	case strings.ContainsRune("“”„‘’", next):
		return `smart quotes; use straight double quotes (")`
	case next == '\'':
		return `single quotes; use double quotes (")`
	case next > unicode.MaxASCII && (unicode.IsSpace(next) || unicode.Is(unicode.Cf, next)):
		return fmt.Sprintf("the invisible character %U; remove it or use a plain space", next)
	case len(before) == 0 && next == '<':
		return "this is HTML or XML; the document must be JSON"
	case next == '`':
		return "a Markdown code fence; keep only the JSON between the fences"
	case bytes.HasPrefix(rest, []byte("NaN")) || bytes.HasPrefix(rest, []byte("Infinity")):
		return "JSON has no NaN or Infinity; use a finite number"
	case err.JSONPointer == "" && !bytes.HasPrefix(before, []byte("{")):
		return "this is not JSON; the document must begin with {"
	case strings.Contains(said, "expecting ','") && strings.ContainsRune(`"{[`, next):
		return `a comma is missing before this, or a quote inside a string needs a backslash (\")`
	case unicode.IsLetter(next):
		return said + "; put names and text in double quotes, and write true, false and null in lower case"
	}
	return said
}

// syntaxError reports a fault at a byte offset of text by its line and column.
func syntaxError(text []byte, offset int, cause string) *ValidationError {
	before := text[:offset]
	line := 1 + max(bytes.Count(before, []byte("\n")), bytes.Count(before, []byte("\r")))
	column := 1 + utf8.RuneCount(before[bytes.LastIndexAny(before, "\r\n")+1:])
	excerpt, _, _ := bytes.Cut(text[offset:min(offset+20, len(text))], []byte("\n"))
	return invalid(nil, Fault{
		Message:  fmt.Sprintf("line %d, column %d: %s", line, column, cause),
		Expected: "JSON in UTF-8",
		Actual:   fmt.Sprintf("%q", excerpt),
	})
}
