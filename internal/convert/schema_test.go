package convert

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/skill"
)

func decode(t *testing.T, text string) any {
	t.Helper()
	v, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	testkit.Must(t, err)
	return v
}

func compile(t *testing.T, schema string) *jsonschema.Schema {
	t.Helper()
	c := jsonschema.NewCompiler()
	testkit.Must(t, c.AddResource("urn:test", decode(t, schema)))
	compiled, err := c.Compile("urn:test")
	testkit.Must(t, err)
	return compiled
}

// schemaCase is an input schema with a property p, of that type, and one value that it accepts and one that it refuses.
type schemaCase struct{ schema, kind, good, bad string }

func schemaCases() map[string]schemaCase {
	return map[string]schemaCase{
		"type array": {`{"properties":{"p":{"type":["null","integer"]}}}`, "integer", `null`, `"1"`},
		"anyOf":      {`{"properties":{"p":{"anyOf":[{"type":"null"},{"type":"array"},{"const":7}]}}}`, "array", `7`, `8`},
		"big number": {`{"properties":{"p":{"enum":[9007199254740993]}}}`, "number", `9007199254740993`, `9007199254740992`},
		"recursive definition": {`{"$defs":{"n":{"type":"object","properties":{"next":{"$ref":"#/$defs/n"}}}},"properties":{"p":{"$ref":"#/$defs/n"}}}`,
			"object", `{"next":{"next":{}}}`, `{"next":{"next":1}}`},
		"into itself": {`{"properties":{"p":{"properties":{"name":{"type":"string"},"kids":{"items":{"properties":{"name":{"$ref":"#/properties/p/properties/name"},"up":{"$ref":"#/properties/p"}}}}}}}}`,
			"object", `{"kids":[{"name":"a","up":{"name":"b"}}]}`, `{"kids":[{"up":{"kids":[{"name":1}]}}]}`},
		"sibling":  {`{"properties":{"a/b c":{"type":"boolean"},"p":{"items":{"$ref":"#/properties/a~1b%20c"}}}}`, "array", `[true]`, `[1]`},
		"the root": {`{"type":"object","properties":{"n":{"type":"integer"},"p":{"$ref":"#"}}}`, "object", `{"p":{"n":1}}`, `{"p":{"n":"1"}}`},
		"one name twice": {`{"$defs":{"x":{"type":"string"}},"definitions":{"x":{"type":"integer"}},"properties":{"p":{"oneOf":[{"$ref":"#/$defs/x"},{"$ref":"#/definitions/x"}]}}}`,
			"string", `1`, `true`},
		"anchor and id": {`{"$id":"https://example.com/s","$defs":{"a":{"$anchor":"a","$ref":"b"},"b":{"$id":"b","$ref":"#/$defs/c","$defs":{"c":{"type":"integer"}}}},"properties":{"p":{"$ref":"#a"}}}`,
			"integer", `1`, `"1"`},
		"draft 7": {`{"$schema":"http://json-schema.org/draft-07/schema#","definitions":{"t":{"items":[{"type":"string"}],"additionalItems":false}},"properties":{"p":{"$ref":"#/definitions/t"}}}`,
			"array", `["a"]`, `["a","b"]`},
		"data like a reference": {`{"$defs":{"y":false},"properties":{"p":{"const":{"$ref":"#/$defs/y"}},"$ref":true}}`, "object", `{"$ref":"#/$defs/y"}`, `{}`},
		"behind the root":       {`{"$ref":"#/$defs/args","$defs":{"args":{"allOf":[{"properties":{"p":{"type":"number"}}}]}}}`, "number", `1.5`, `"1"`},
	}
}

func TestInputSchemasKeepTheirMeaning(t *testing.T) {
	for name, c := range schemaCases() {
		t.Run(name, func(t *testing.T) {
			inputs := convertOne(t, testkit.ToolWith(c.schema)).Inputs
			p := inputs[slices.IndexFunc(inputs, func(p skill.Parameter) bool { return p.Name == "p" })]
			testkit.WantEqual(t, "type", p.Type, c.kind)
			before, after := compile(t, c.schema), compile(t, string(p.Schema))
			for argument, valid := range map[string]bool{c.good: true, c.bad: false} {
				testkit.WantEqual(t, "the source accepts "+argument, before.Validate(decode(t, `{"p":`+argument+`}`)) == nil, valid)
				testkit.WantEqual(t, "the parameter accepts "+argument, after.Validate(decode(t, argument)) == nil, valid)
			}
		})
	}
}

func TestParameters(t *testing.T) {
	for schema, want := range map[string]string{
		`null`:                                   "",
		`"{}"`:                                   "",
		`{"type":"object"}`:                      "",
		`{"type":"string"}`:                      "",
		`{"type":["object"]}`:                    "",
		`{"type":"array","title":"List"}`:        "",
		`{"title":"string","format":"json|csv"}`: "title string format string",
		`{"properties":{"type":{"type":"integer"},"required":["type"],"additionalProperties":false}}`: "type integer?",
		`{"properties":{"z":{"type":"integer"},"a":{}},"required":["a","unlisted"]}`:                  "z integer? a string unlisted string",
		`"{\"properties\":{\"a\":{\"type\":\"boolean\"}}}"`:                                           "a boolean?",
		`"{\"ids\":[\"string\"],\"area\":\"string?\",\"state\":\"on|off\"}"`:                          "ids array area string? state string",
		`[{"name":"a","type":"number","desc":"A."},{"name":"b","optional":true}]`:                     "a number b string?",
		`{"oneOf":[{"properties":{"a":{}},"required":["a"]},{"properties":{"b":{"const":1}}}]}`:       "a string? b number?",
	} {
		var got []string
		for _, p := range convertOne(t, testkit.ToolWith(schema)).Inputs {
			got = append(got, p.Name+" "+p.Type+map[bool]string{false: "?"}[p.Required])
		}
		testkit.WantEqual(t, schema, strings.Join(got, " "), want)
	}
}

func TestWhatParametersCannotSayIsKept(t *testing.T) {
	schema := `{"properties":{"a":{},"b":{}},"oneOf":[{"required":["a"]},{"required":["b"]}]}`
	testkit.WantMention(t, string(convertOne(t, testkit.ToolWith(schema)).JSON()), "native description")
	testkit.WantMention(t, convertOne(t, testkit.ToolWith(`"{level: 0..255}"`)).Description, "{level: 0..255}")
}

func TestExplosiveSchemasAreRefused(t *testing.T) {
	testkit.Slow(t)
	properties := func(schema string) string {
		var all []string
		for i := range 10_000 {
			all = append(all, fmt.Sprintf(`"p%d":%s`, i, schema))
		}
		return "{" + strings.Join(all, ",") + "}"
	}
	long := strings.Repeat("x", 400_000)
	for _, schema := range []string{
		`{"properties":` + properties(`{"$ref":"#/$defs/a"}`) + `,"$defs":{"a":{"description":"` + long + `"}}}`,
		`{"properties":{"` + long + `":{"properties":` + properties(`{}`) + `}}}`,
		strings.Repeat(`{"not":`, 100) + `{}` + strings.Repeat(`}`, 100),
	} {
		_, report := convertAll(t, atEndpoint(), parse(t, testkit.ToolWith(schema)))
		testkit.WantMention(t, report.Skipped, "over the limit")
	}
	shared := `{"properties":` + properties(`{"$ref":"#/$defs/a"}`) + `,"$defs":{"a":{"$defs":{"b":{"title":"` + long + `"}}}}}`
	testkit.WantEqual(t, "inputs that share what is not copied", len(convertOne(t, testkit.ToolWith(shared)).Inputs), 10_000)
}

func TestASchemaThatIsNoObjectsGetsANote(t *testing.T) {
	_, result := convertAll(t, atEndpoint(), parse(t, testkit.ToolWith(`{"type":"string"}`)))
	testkit.WantMention(t, result.Notes, "not that of an object")
}

func TestAnInputOfAnyTypeSaysSo(t *testing.T) {
	for schema, isOpen := range map[string]bool{
		`{}`: true, `true`: true, `{"default":null}`: true, `{"default":1}`: true, `{"anyOf":[{},{"type":"null"}]}`: true,
		`{"type":"string"}`: false, `{"type":"null"}`: false, `{"enum":[1]}`: false,
	} {
		p := convertOne(t, testkit.ToolWith(`{"properties":{"p":`+schema+`}}`)).Inputs[0]
		testkit.WantEqual(t, schema, p.Description == anyType && p.Type != "null", isOpen)
	}
}

func TestInputsThatShareDefinitionsStaySmall(t *testing.T) {
	var properties, definitions []string
	for i := range 300 {
		properties = append(properties, fmt.Sprintf(`"p%d":{"$ref":"#/$defs/d%[1]d"}`, i))
		definitions = append(definitions, fmt.Sprintf(`"d%d":{"type":"object","properties":{"next":{"$ref":"#/$defs/d%d"}}}`, i, (i+1)%300))
	}
	schema := `{"properties":{` + strings.Join(properties, ",") + `,"own":{"minimum":1}},"$defs":{` + strings.Join(definitions, ",") + `}}`
	s := convertOne(t, testkit.ToolWith(schema))
	if size := len(s.JSON()); size > 8*len(schema) {
		t.Errorf("a schema of %d bytes gave a descriptor of %d", len(schema), size)
	}
	compile(t, string(s.Inputs[0].Schema))
	testkit.WantEqual(t, "the last", []string{s.Inputs[299].Type, string(s.Inputs[300].Schema)}, []string{"object", `{"minimum":1}`})
	testkit.WantMention(t, s.Output.Description, "native description")
}
