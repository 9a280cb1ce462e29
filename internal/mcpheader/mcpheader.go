// Package mcpheader has the HTTP headers in which an MCP call repeats its arguments, for those who send and those who check them.
package mcpheader

import (
	"encoding/base64"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Keyword is the one by which an input schema asks for a header.
const Keyword = "x-mcp-header"

// maxSafeInteger is the largest that a header may repeat.
const maxSafeInteger = 1<<53 - 1

// Params is the part of an input schema that asks for arguments to be repeated in headers. The zero value asks for none.
type Params struct {
	header     string
	properties map[string]Params // those that lead to a header
}

// ParamsOf reads a tool's input schema. One that cannot be read asks for no header.
func ParamsOf(inputSchema jsontext.Value) Params {
	var schema any
	_ = json.Unmarshal(inputSchema, &schema)
	return paramsOf(schema)
}

func paramsOf(schema any) Params {
	members, _ := schema.(map[string]any)
	properties, _ := members["properties"].(map[string]any)
	p := Params{properties: map[string]Params{}}
	p.header, _ = members[Keyword].(string)
	for name, schema := range properties {
		if found := paramsOf(schema); found.header != "" || len(found.properties) > 0 {
			p.properties[name] = found
		}
	}
	return p
}

// each visits every header that is asked for below a value, with its argument, which is nil if absent.
func (p Params) each(value jsontext.Value, visit func(header, name string, argument jsontext.Value)) {
	if len(p.properties) == 0 {
		return
	}
	var members map[string]jsontext.Value
	_ = json.Unmarshal(value, &members, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) // what is no object has none
	for name, inner := range p.properties {
		if inner.header != "" {
			visit("Mcp-Param-"+inner.header, name, members[name])
		}
		inner.each(members[name], visit)
	}
}

// Set adds the header of each argument that is a string, a boolean or a safe integer.
func (p Params) Set(h http.Header, arguments jsontext.Value) {
	p.each(arguments, func(header, _ string, argument jsontext.Value) {
		if text, ok := textOf(argument); ok {
			h.Set(header, Encode(text))
		}
	})
}

// Check fails if a header does not say what its argument does. An absent or null argument has no header.
func (p Params) Check(h http.Header, arguments jsontext.Value) (err error) {
	p.each(arguments, func(header, name string, argument jsontext.Value) {
		if !agrees(h.Values(header), argument) {
			err = fmt.Errorf("the header %.100s must repeat the argument %.100q", header, name)
		}
	})
	return err
}

func agrees(sent []string, argument jsontext.Value) bool {
	if len(sent) != 1 {
		return len(sent) == 0 && (argument == nil || argument.Kind() == 'n')
	}
	if argument.Kind() == '0' { // 42.0 is 42
		inHeader, err := strconv.ParseFloat(Decode(sent[0]), 64)
		inBody, _ := strconv.ParseFloat(string(argument), 64)
		return err == nil && inHeader == inBody
	}
	text, ok := textOf(argument)
	return ok && text == Decode(sent[0])
}

func textOf(value jsontext.Value) (string, bool) {
	switch value.Kind() {
	case 't', 'f':
		return string(value), true
	case '"':
		text, err := jsontext.AppendUnquote(nil, value)
		return string(text), err == nil
	case '0':
		n, _ := strconv.ParseFloat(string(value), 64)
		return strconv.FormatInt(int64(n), 10), n == math.Trunc(n) && math.Abs(n) <= maxSafeInteger
	}
	return "", false
}

const opening, closing = "=?base64?", "?="

// Encode wraps what a header could not carry as it is, or what would pass for wrapped.
func Encode(text string) string {
	isUnsafe := func(r rune) bool { return r < ' ' || r > '~' }
	if strings.ContainsFunc(text, isUnsafe) || strings.TrimSpace(text) != text || strings.HasPrefix(text, opening) {
		return opening + base64.StdEncoding.EncodeToString([]byte(text)) + closing
	}
	return text
}

// Decode undoes Encode.
func Decode(value string) string {
	encoded, opens := strings.CutPrefix(value, opening)
	encoded, closes := strings.CutSuffix(encoded, closing)
	if !opens || !closes {
		return value
	}
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return value
	}
	return string(decoded)
}
