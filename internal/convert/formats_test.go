package convert

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/skill"
)

func TestLatestServerAndBestRemote(t *testing.T) {
	sse := `{"type":"sse","url":"https://maps.example.com/sse"}`
	d := convertOne(t, `{"servers":[`+testkit.RegistryEntry("9.0.0", false, sse)+`,`+testkit.RegistryEntry("v2.1", true, sse+","+testkit.PlainRemote)+`]}`)
	testkit.WantEqual(t, "id and version", []string{d.ID, d.Version}, []string{"com.example.maps-v2", "2.1.0"})
	testkit.WantEqual(t, "endpoint", d.Endpoint.URL, "https://maps.example.com/mcp")

	d = convertOne(t, `[`+testkit.RegistryEntry("1.10.0", false, sse)+`,`+testkit.RegistryEntry("1.9.0", false, testkit.PlainRemote)+`]`)
	testkit.WantEqual(t, "version and method", []string{d.Version, d.Endpoint.Method}, []string{"1.10.0", "GET"})
	testkit.WantEqual(t, "tags", d.Tags, []string{"mcp", "com.example/maps", "transport:sse"})

	d = convertOne(t, `{"name":"com.example/maps","version":"1.0.0","remotes":[`+testkit.PlainRemote+`]}`)
	testkit.WantEqual(t, "id of a bare server.json", d.ID, "com.example.maps-v1")
}

func TestSemVer(t *testing.T) {
	for given, want := range map[string]string{
		"": "1.0.0", "1.2.3-rc.1+b7": "1.2.3-rc.1+b7", "v7.5": "7.5.0", "2025.01.09": "2025.1.9", "3.3.0.1": "3.3.0+1", "0": "0.0.0",
		"0.5.2rc4": "0.5.2-rc4", "0.7.10.dev1": "0.7.10-dev1", "auto": "0.0.0+auto", "{{VERSION}}": "0.0.0+version", "1.0.1º": "1.0.1+x",
	} {
		testkit.WantEqual(t, given, semVer(given), want)
	}
}

func TestAuthentication(t *testing.T) {
	agent := func(members string) string { return testkit.Card("https://a.example.com", ","+members) }
	server := func(headers string) string {
		return testkit.RegistryEntry("1.0.0", true, `{"url":"https://a.example.com","headers":[`+headers+`]}`)
	}
	const urls = `"authorizationUrl":"https://id.example.com/a","tokenUrl":"https://id.example.com/t","scopes":{"read":"Read."}`
	for _, c := range []struct{ document, kind, mention string }{
		{agent(`"authentication":{"schemes":["public"]}`), "none", ""},
		{agent(`"authentication":{"schemes":["Bearer"]}`), "api_key", "Authorization"},
		{agent(`"authentication":{"schemes":["OAuth2"],"credentials":` + string(quote("{"+urls+"}")) + `}`), "oauth2", "id.example.com/t"},
		{agent(`"securitySchemes":{"k":{"type":"apiKey","in":"header","name":"X-Key"}}`), "api_key", "X-Key"},
		{agent(`"securitySchemes":{"k":{"apiKeySecurityScheme":{"location":"query","name":"k"}}}`), "custom", "query parameter"},
		{agent(`"securitySchemes":{"o":{"type":"oauth2","flows":{"authorizationCode":{` + urls + `}}}},"security":[{"o":["read"]}]`), "oauth2", "Read."},
		{agent(`"securitySchemes":{"o":{"type":"oauth2","flows":{"clientCredentials":{"tokenUrl":"https://id.example.com/t"}}}}`), "custom", "id.example.com/t"},
		{agent(`"securitySchemes":{"a":{"type":"mutualTLS"},"b":{"type":"http","scheme":"bearer"}},"securityRequirements":[{"schemes":{"b":{}}}]`), "api_key", "Bearer"},
		{agent(`"securitySchemes":{"a":{"type":"mutualTLS"},"b":{"type":"http","scheme":"bearer"}},"security":[{"a":[],"b":[]}]`), "custom", "certificate. Send the Authorization"},
		{`{"url":"https://a.example.com","skills":[{"id":"a","security":[{"sso":[]}]}]}`, "custom", "sso"},
		{server(`{"name":"X-Toolsets","default":"all"}`), "none", ""},
		{server(`{"name":"X-Toolsets"},{"name":"x-api-key"}`), "api_key", "x-api-key"},
		{server(`{"name":"X-Org","isRequired":true},{"name":"X-Pin","isSecret":true}`), "custom", "X-Pin"},
		{saved(t, "snake.json"), "api_key", "Bearer"},
		{saved(t, "card-auth.json"), "custom", "API key"},
		{saved(t, "optional-header.json"), "none", "Authorization"},
		{saved(t, "card-skillsec.json"), "custom", "Bearer TOKEN. Send the X-Key"},
		{saved(t, "card-scopes.json"), "oauth2", `"scopes":{"read":"r"}`},
		{agent(`"securitySchemes":{"b":{"type":"http","scheme":"bearer"}},"security":[{"b":[]},{}]`), "none", ""},
		{agent(`"securitySchemes":{"b":{"type":"http","scheme":"bearer"}},"securityRequirements":[{"schemes":{}}]`), "none", ""},
		{agent(`"securitySchemes":{"d":{"oauth2SecurityScheme":{"flows":{"device_code":{"device_authorization_url":"https://id.example.com/d"}}}}}`), "custom", "id.example.com/d"},
		{agent(`"securitySchemes":{"q":{"type":"quantum"}}`), "custom", "ask the provider"},
		{agent(`"requires_auth":true`), "custom", "ask the provider"},
		{agent(`"authentication":{"required":false,"schemes":["bearer"]}`), "none", ""},
		{`{"url":"https://a.example.com","securitySchemes":{"a":{"type":"mutualTLS"},"b":{"type":"http"}},"skills":[{"id":"a","security":[{"b":[]}]}]}`, "api_key", "Bearer"},
		{server(`{"name":"X-Api-Version","value":"2025-01-01","isRequired":true}`), "none", "X-Api-Version: 2025-01-01"},
		{server(`{"name":"X-Auth-Mode","value":"shared-tenant","isSecret":false}`), "none", "shared-tenant"},
		{server(`{"name":"X-Who","value":"App {pin}","variables":{"pin":{"isSecret":true}}}`), "api_key", "App {pin}"},
		{testkit.RegistryEntry("1", true, `{"url":"https://a.example.com/{space}","variables":{"space":{"isSecret":true}}}`), "custom", "{space}"},
		{`{"name":"a/b","packages":[{"registryType":"npm","identifier":"b","environmentVariables":[{"name":"PIN","isRequired":true,"isSecret":true}]}]}`, "custom", "PIN"},
		{`{"name":"a/b","remotes":[` + testkit.PlainRemote + `],"_meta":{"com.example/auth":{"type":"bearer"}}}`, "api_key", "Bearer"},
		{`[{"name":"a","inputSchema":{},"securitySchemes":[{"type":"oauth2","scopes":["mail"]}]}]`, "custom", "scopes mail"},
		{`[{"name":"a","inputSchema":{},"securitySchemes":[{"type":"noauth"},{"type":"oauth2"}]}]`, "none", ""},
		{`{"auth":"oauth","tools":` + oneTool + `}`, "custom", "OAuth"},
	} {
		d := convertOne(t, c.document)
		testkit.WantEqual(t, c.document, d.Auth.Type, c.kind)
		testkit.WantEqual(t, "restricted", d.Access == skill.Restricted, c.kind != "none")
		testkit.WantMention(t, string(value(d.JSON()).object()["auth"]), c.mention)
	}
}

func TestToolListForms(t *testing.T) {
	want := convertOne(t, oneTool)
	testkit.WantEqual(t, "id", want.ID, "com.example.mcp.get-time-v1") // ids are for ever
	testkit.WantEqual(t, "tags", want.Tags, []string{"mcp", "get_time"})
	testkit.WantEqual(t, "endpoint", want.Endpoint.URL, testEndpoint)

	wide, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(oneTool)
	testkit.Must(t, err)
	for name, document := range map[string]string{
		"result":       `{"tools":` + oneTool + `}`,
		"envelope":     `{"jsonrpc":"2.0","id":1,"result":{"tools":` + oneTool + `}}`,
		"BOM and CRLF": "\xef\xbb\xbf\r\n" + strings.ReplaceAll(oneTool, ",", ",\r\n  ") + "\r\n",
		"one tool":     strings.Trim(oneTool, "[]"),
		"OpenAI":       `[{"type":"function","function":` + strings.Replace(strings.Trim(oneTool, "[]"), "inputSchema", "parameters", 1) + `}]`,
		"Gemini":       `{"tools":[{"function_declarations":` + strings.Replace(oneTool, "inputSchema", "parameters", 1) + `}]}`,
		"events":       "HTTP/1.1 200 OK\r\n\r\nid: 1\ndata:\n\ndata: {\"method\":\"ping\"}\n\ndata: {\"result\":\ndata: {\"tools\":" + oneTool + "}}\n\n",
		"lines":        `{"result":{"capabilities":{}}}` + "\n" + `{"result":{"tools":` + oneTool + `}}`,
		"UTF-16":       wide,
	} {
		got := convertOne(t, document)
		testkit.WantEqual(t, name, string(got.JSON())+got.native, string(want.JSON())+want.native)
	}
}

func TestOrdinaryFiles(t *testing.T) {
	for name, want := range map[string]string{
		"one-tool.json": "com.example.mcp.tide-v1", "openai.json": "com.example.mcp.tide-v1", "saved-answer.txt": "com.example.mcp.tide-v1",
		"saved-2026.json": "com.example.mcp.a-v3",
	} {
		testkit.WantEqual(t, name, convertOne(t, saved(t, name)).ID, want)
	}
	s := convertOne(t, `{"name":"com.example/maps","version":"2.0.0","remotes":[`+testkit.PlainRemote+`],"tools":`+oneTool+`}`)
	testkit.WantEqual(t, "a server's tool", []string{s.ID, s.Endpoint.URL}, []string{"com.example.maps.get-time-v2", "https://maps.example.com/mcp"})
	testkit.WantMention(t, s.native, `"name":"com.example/maps"`, `"tool":{"name":"get_time"`)
}

func TestWhatACallerMustSendIsKept(t *testing.T) {
	for name, want := range map[string][2]string{
		"card-tenant.json": {`"default":"billing"`, `"protocolVersion":"1.0","tenant":"billing"`},
		"card-grpc.json":   {`"url":"https://grpc.example.com:443"`, `"protocolBinding":"GRPC","protocolVersion":"1.0","url":"grpc.example.com:443"`},
		"template.json":    {`Your region.","required":true,"default":"eu"`, `"variables":{"region":{"description":"Your region.","isRequired":true,"default":"eu"}}`},
		"tool-oneof.json":  {"native description", `"additionalProperties":true`},
		"loose-schema.json": {`"type":"integer","description":"","required":false,"schema":{"type":"integer"}},` +
			`{"name":"port","type":"string","description":"","required":true,"schema":{"type":"string"}}`, `"INTEGER"`},
	} {
		s := convertOne(t, saved(t, name))
		testkit.WantMention(t, string(s.JSON()), want[0])
		testkit.WantMention(t, s.native, want[1])
	}
}

func TestNativeToolIsAsListed(t *testing.T) {
	tool := `{"name":"Get-Sum","annotations":{"destructiveHint":false},"inputSchema":{"type":"object","properties":{"a":{"maximum":9007199254740993,"default":1.10}}},"x":[]}`
	testkit.WantMention(t, convertOne(t, "["+tool+"]").native, `"protocol":"mcp"`, `"tool":`+tool, `"remotes":[{"type":"streamable-http","url":"`+testEndpoint+`"}]`)
}

func TestNativeCardListsOneSkill(t *testing.T) {
	const signed = `{"url":"https://a.example.com","signatures":[{"protected":"e30","signature":"c2ln"}],"skills":[{"id":"open"}%s]}`
	testkit.WantMention(t, convertOne(t, fmt.Sprintf(signed, "")).native, "signatures", `"skill":"open"`)
	skills, _ := convertAll(t, upstream.Target{Tools: upstream.Switches{Off: []string{"payroll"}}},
		parse(t, fmt.Sprintf(signed, `,{"id":"payroll"}`)))
	testkit.WantEqual(t, "skills", len(skills), 1)
	testkit.WantEqual(t, "native", skills[0].native, `{"protocol":"a2a","card":{"url":"https://a.example.com","skills":[{"id":"open"}]},"skill":"open"}`)
}

func TestWhatIsNotKnownIsNoted(t *testing.T) {
	skills, result := convertAll(t, atEndpoint(), parse(t, saved(t, "card-auth.json")))
	testkit.WantMention(t, result.Notes, "no input schema", "authentication was not understood")
	testkit.WantMention(t, skills[0].Output.Description, "does not say what arguments")
}

// Whatever is read is either refused or makes valid descriptors with safe and distinct ids.
func FuzzRead(f *testing.F) {
	f.Add([]byte(oneTool))
	f.Add([]byte(`{"url":"https://a%80","skills":[{"name":"a host that is not UTF-8"}]}`))
	f.Add([]byte(testkit.Card("https://u:p@a.example.com/?key=1", `,"securitySchemes":{"k":{"type":"apiKey"}},"security":[{"k":[]}]`)))
	f.Add([]byte(`{"servers":[` + testkit.RegistryEntry("0.5.2rc4", true, testkit.PlainRemote) + `]}`))
	f.Add([]byte(`{"result":{"tools":[{"name":"a","input_schema":"{\"b\":\"string?\"}"},{"name":"c","arguments":[{"name":"d"}]}]}}`))
	for _, c := range schemaCases() {
		f.Add([]byte(testkit.ToolWith(c.schema)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		doc, err := Parse(data)
		if err != nil {
			testkit.WantEqual(t, "the error names the formats", errors.Is(err, ErrUnknownFormat), true)
			return
		}
		result, err := Convert(upstream.Target{Options: upstream.Options{Endpoint: testEndpoint}}, doc)
		if errors.Is(err, errTooLarge) {
			return
		}
		testkit.Must(t, err)
		taken := map[string]bool{}
		for _, s := range result.Skills {
			if taken[s.ID] || len(s.ID) > 245 || !CouldBeID(s.ID) {
				t.Fatalf("%q is taken or unsafe", s.ID)
			}
			taken[s.ID] = true
		}
		for _, skipped := range result.Skipped {
			if strings.Contains(skipped.Reason, "no valid") && !regexp.MustCompile("limit|deep").MatchString(skipped.Reason) {
				t.Fatal(skipped)
			}
		}
	})
}
