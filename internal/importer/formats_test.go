package importer

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/skill"
)

const oneTool = `[{"name":"get_time","description":"Tells the time.","inputSchema":{"type":"object","properties":{"zone":{"type":"string","default":"UTC"}}}}]`

func TestToolListForms(t *testing.T) {
	want := importOne(t, oneTool)
	wantEqual(t, "id", want.ID, "com.example.mcp.get-time-v1") // ids are for ever
	wantEqual(t, "tags", want.Tags, []string{"mcp", "get_time"})
	wantEqual(t, "endpoint", want.Endpoint.URL, testEndpoint)

	wide, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(oneTool)
	must(t, err)
	for name, document := range map[string]string{
		"result":       `{"tools":` + oneTool + `}`,
		"envelope":     `{"jsonrpc":"2.0","id":1,"result":{"tools":` + oneTool + `}}`,
		"BOM and CRLF": "\xef\xbb\xbf\r\n" + strings.ReplaceAll(oneTool, ",", ",\r\n  ") + "\r\n",
		"UTF-16":       wide,
	} {
		wantEqual(t, name, string(importOne(t, document).JSON()), string(want.JSON()))
	}
}

func TestUnknownFormatsNameTheKnownOnes(t *testing.T) {
	for document, cause := range map[string]string{
		"":                                  "empty",
		"<html>":                            "not JSON",
		"{\n\"tools\": [":                   "cut short",
		`{"tools":[],"tools":[]}`:           "repeated",
		`42`:                                "unknown",
		`[{"name":"Ann","age":3}]`:          "unknown",
		`{"tools":["hammer"]}`:              "unknown",
		`{"name":"Ann","skills":["Go"]}`:    "unknown",
		`{"name":"@a/b","version":"1.0.0"}`: "unknown",
		`{"openapi":"3.1.0","servers":[]}`:  "unknown",
		`{"protocol":{},"provider":{}}`:     "already a skill descriptor",
		`{"jsonrpc":"2.0","error":{"message":"no session"}}`: "no session",
	} {
		out := filepath.Join(t.TempDir(), "out")
		report, err := Run(t.Context(), []string{save(t, t.TempDir(), "odd.json", document)}, Options{Out: out})
		wantMention(t, err, "odd.json", cause)
		if cause == "unknown" {
			wantMention(t, err, "MCP tool list", "server.json", "A2A agent card")
		}
		wantEqual(t, "counts", report.Counts, Counts{Failed: 1})
		if _, err := os.Stat(out); err == nil {
			t.Error("the folder was made for nothing")
		}
	}
}

func TestOneBadThingStopsNothingElse(t *testing.T) {
	dir := t.TempDir()
	var steps [][2]int
	report, err := Run(t.Context(), []string{
		filepath.Join(dir, "absent.json"),
		save(t, dir, "tools.json", oneTool),
		save(t, dir, "card.json", `{"url":"https://a.example.com","skills":[null,{"id":"ok","description":"`+strings.Repeat("é", 40_000)+`"},
			{"id":"huge\u001b[2J","parameters":{"properties":{"a":{"description":"`+strings.Repeat("x", 2<<20)+`"}}}}]}`),
	}, Options{Out: t.TempDir(), Progress: func(done, total int) { steps = append(steps, [2]int{done, total}) }})
	wantMention(t, err, "absent.json", "add --endpoint")
	wantEqual(t, "counts", report.Counts, Counts{Written: 1, Skipped: 2, Failed: 2})
	wantMention(t, report.Skipped, "neither id nor name", `huge\x1b[2J`, "1 MiB")
	wantMention(t, report.Notes, "cut to 24 KiB")
	wantEqual(t, "progress", steps, [][2]int{{1, 3}, {2, 3}, {3, 3}, {4, 4}})
}

func TestBadOptions(t *testing.T) {
	out := t.TempDir()
	for flag, opts := range map[string]Options{
		"--out":      {},
		"--prefix":   {Out: out, Loader: with(upstream.Options{Prefix: "../up"})},
		"--endpoint": {Out: out, Loader: with(upstream.Options{Endpoint: "localhost:8080"})},
		"--access":   {Out: out, Loader: with(upstream.Options{Access: "Private"})},
		"--type":     {Out: out, Loader: with(upstream.Options{Type: "tool"})},
	} {
		_, err := Run(t.Context(), nil, opts)
		wantEqual(t, flag+" is wrong usage", errors.Is(err, ErrUsage), true)
		wantMention(t, err, flag)
	}
}

func TestLatestServerAndBestRemote(t *testing.T) {
	sse := `{"type":"sse","url":"https://maps.example.com/sse"}`
	d := importOne(t, `{"servers":[`+registryEntry("9.0.0", false, sse)+`,`+registryEntry("v2.1", true, sse+","+plainRemote)+`]}`)
	wantEqual(t, "id and version", []string{d.ID, d.Version}, []string{"com.example.maps-v2", "2.1.0"})
	wantEqual(t, "endpoint", d.Endpoint.URL, "https://maps.example.com/mcp")

	d = importOne(t, `[`+registryEntry("1.10.0", false, sse)+`,`+registryEntry("1.9.0", false, plainRemote)+`]`)
	wantEqual(t, "version and method", []string{d.Version, d.Endpoint.Method}, []string{"1.10.0", "GET"})
	wantEqual(t, "tags", d.Tags, []string{"mcp", "com.example/maps", "transport:sse"})

	d = importOne(t, `{"name":"com.example/maps","version":"1.0.0","remotes":[`+plainRemote+`]}`)
	wantEqual(t, "id of a bare server.json", d.ID, "com.example.maps-v1")
}

func TestSemVer(t *testing.T) {
	for given, want := range map[string]string{
		"": "1.0.0", "1.2.3-rc.1+b7": "1.2.3-rc.1+b7", "v7.5": "7.5.0", "2025.01.09": "2025.1.9", "3.3.0.1": "3.3.0+1", "0": "0.0.0",
		"0.5.2rc4": "0.5.2-rc4", "0.7.10.dev1": "0.7.10-dev1", "auto": "0.0.0+auto", "{{VERSION}}": "0.0.0+version", "1.0.1º": "1.0.1+x",
	} {
		wantEqual(t, given, importOne(t, registryEntry(given, true, plainRemote)).Version, want)
	}
}

func TestAuthentication(t *testing.T) {
	agent := func(members string) string { return card("https://a.example.com", ","+members) }
	server := func(headers string) string {
		return registryEntry("1.0.0", true, `{"url":"https://a.example.com","headers":[`+headers+`]}`)
	}
	const urls = `"authorizationUrl":"https://id.example.com/a","tokenUrl":"https://id.example.com/t","scopes":{"read":"Read."}`
	for _, c := range []struct{ document, kind, mention string }{
		{agent(`"authentication":{"schemes":["public"]}`), "none", ""},
		{agent(`"authentication":{"schemes":["Bearer"]}`), "api_key", "Authorization"},
		{agent(`"authentication":{"schemes":["OAuth2"],"credentials":` + quote("{"+urls+"}") + `}`), "oauth2", "id.example.com/t"},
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
		{`{"auth":"oauth","tools":` + oneTool + `}`, "custom", "OAuth"},
	} {
		d := importOne(t, c.document)
		wantEqual(t, c.document, d.Auth.Type, c.kind)
		wantEqual(t, "restricted", d.Access == skill.Restricted, c.kind != "none")
		wantMention(t, string(d.JSON()), c.mention)
	}
}

// Whatever is read is either refused or makes valid descriptors with safe and distinct file names.
func FuzzRead(f *testing.F) {
	f.Add([]byte(oneTool))
	f.Add([]byte(`{"url":"https://a%80","skills":[{"name":"a host that is not UTF-8"}]}`))
	f.Add([]byte(card("https://u:p@a.example.com/?key=1", `,"securitySchemes":{"k":{"type":"apiKey"}},"security":[{"k":[]}]`)))
	f.Add([]byte(`{"servers":[` + registryEntry("0.5.2rc4", true, plainRemote) + `]}`))
	f.Add([]byte(`{"result":{"tools":[{"name":"a","input_schema":"{\"b\":\"string?\"}"},{"name":"c","arguments":[{"name":"d"}]}]}}`))
	for _, c := range schemaCases() {
		f.Add([]byte(toolWith(c.schema)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		doc, err := convert.Parse(data)
		if err != nil {
			wantEqual(t, "the error names the formats", errors.Is(err, convert.ErrUnknownFormat), true)
			return
		}
		result, err := convert.Convert(upstream.Target{Options: upstream.Options{Endpoint: testEndpoint}}, doc)
		must(t, err)
		taken := map[string]bool{}
		for _, s := range result.Skills {
			if name := fileName(s.ID); taken[name] || len(name) > 255 || !convert.CouldBeID(s.ID) {
				t.Fatalf("%q is taken or unsafe", s.ID)
			}
			taken[fileName(s.ID)] = true
		}
		for _, skipped := range result.Skipped {
			if strings.Contains(skipped.Reason, "no valid descriptor") && !regexp.MustCompile("limit|deep").MatchString(skipped.Reason) {
				t.Fatal(skipped)
			}
		}
	})
}
