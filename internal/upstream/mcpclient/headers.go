package mcpclient

import (
	"encoding/base64"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxSafeInteger is the largest that a header may repeat.
const maxSafeInteger = 1<<53 - 1

// A property is the part of an input schema that asks for arguments to be repeated in HTTP headers.
type property struct {
	header     string
	properties map[string]property // those that lead to a header
}

// UnmarshalJSON takes any schema, such as true.
func (p *property) UnmarshalJSON(text []byte) error {
	var schema any
	err := json.Unmarshal(text, &schema)
	*p = propertyOf(schema)
	return err
}

func propertyOf(schema any) property {
	members, _ := schema.(map[string]any)
	inner, _ := members["properties"].(map[string]any)
	p := property{properties: map[string]property{}}
	p.header, _ = members["x-mcp-header"].(string)
	for name, schema := range inner {
		if found := propertyOf(schema); found.header != "" || len(found.properties) > 0 {
			p.properties[name] = found
		}
	}
	return p
}

// addHeaders adds those that the property asks for, given its value.
func (p property) addHeaders(header http.Header, value jsontext.Value) {
	if text, ok := primitiveText(value); ok && p.header != "" {
		header.Set("Mcp-Param-"+p.header, headerValue(text))
	}
	var members map[string]jsontext.Value
	if len(p.properties) == 0 || json.Unmarshal(value, &members) != nil {
		return
	}
	for name, inner := range p.properties {
		inner.addHeaders(header, members[name])
	}
}

func primitiveText(value jsontext.Value) (string, bool) {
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

// headerValue encodes what a header could not carry as it is, or what would pass for encoded.
func headerValue(text string) string {
	const prefix, suffix = "=?base64?", "?="
	isUnsafe := func(r rune) bool { return r < ' ' || r > '~' }
	if strings.ContainsFunc(text, isUnsafe) || strings.TrimSpace(text) != text || strings.HasPrefix(text, prefix) {
		return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + suffix
	}
	return text
}
