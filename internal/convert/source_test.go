package convert

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/skill"
)

const (
	secret = "hunter2hunter2"
	uuid   = "0b5e4a52-7c1d-4f7e-9d55-0123456789ab"
	search = `{"name":"search","inputSchema":{}}`
)

func TestConfiguredURLsAreMasked(t *testing.T) {
	for given, want := range map[string]string{
		"https://a.example.com/mcp?login":                       "https://a.example.com/mcp?login",
		"https://a.example.com/mcp?tok3n9":                      "https://a.example.com/mcp?{credential}",
		"https://a.example.com/mcp?region=eu&api-key=x#y":       "https://a.example.com/mcp?region={region}&api-key={api_key}",
		"https://a.example.com/" + uuid + "/0123456789abcdef/x": "https://a.example.com/{credential}/{credential2}/x",
		"https://acme.example.com/acme/mcp":                     "https://{host}.example.com/{credential}/mcp",
		"http://0.0.0.0:8000/mcp":                               "http://localhost:8000/mcp",
	} {
		target := upstream.Target{URL: given, Secrets: []string{"acme", "/home/me/mcp"}}
		s := only(t, target, live(t, target, "tides", search))
		testkit.WantEqual(t, "endpoint", s.Endpoint.URL, want)
		testkit.WantEqual(t, want+" is restricted", s.Access == skill.Restricted, strings.Contains(want, "{"))
		testkit.WantMention(t, s.native, `"url":"`+want+`"`)
	}

	named := "https://a.example.com/" + uuid + "?region=eu&space=" + uuid
	target := upstream.Target{URL: named, Options: upstream.Options{Endpoint: named}}
	testkit.WantEqual(t, "named endpoint", only(t, target, live(t, target, "tides", search)).Endpoint.URL, named)

	target = upstream.Target{URL: testEndpoint, Secrets: []string{testEndpoint}}
	testkit.WantEqual(t, "endpoint from a variable", only(t, target, live(t, target, "tides", search)).Endpoint.URL, testEndpoint)
}

func TestEchoedSecretsAreHidden(t *testing.T) {
	command := func(c upstream.Command) upstream.Target { return upstream.Target{Name: "tides", Command: &c} }
	for place, target := range map[string]upstream.Target{
		"header":   {URL: testEndpoint, Header: http.Header{"Authorization": {"Bearer " + secret}}},
		"cookie":   {URL: testEndpoint, Header: http.Header{"Cookie": {"a=" + secret + "; b=c"}}},
		"query":    {URL: testEndpoint + "?x=" + secret},
		"userinfo": {URL: "https://me:" + secret + "@a.example.com"},
		"variable": {URL: "https://a.example.com/" + secret, Secrets: []string{secret}},
		"env":      command(upstream.Command{Program: "npx", Args: []string{"tides"}, Env: map[string]string{"DB": "postgres://me:" + secret + "@db"}}),
		"argument": command(upstream.Command{Program: "uvx", Args: []string{"tides", "--pin=" + secret}}),
		"flag":     command(upstream.Command{Program: "npx", Args: []string{"--unheard-of", secret, "tides"}}),
		"docker":   command(upstream.Command{Program: "docker", Args: []string{"run", "-e", "A=" + secret, "mcp/tides"}}),
	} {
		echo := func(text string) string { return strings.ReplaceAll(text, "SECRET", secret) }
		for _, doc := range []Document{
			live(t, target, echo("of SECRET"), echo(`{"name":"SECRET"}`),
				echo(`{"name":"a","title":"SECRET","inputSchema":{"properties":{"SECRET":{"pattern":"SECRET"}}},"_meta":{"a":["SECRET"]}}`)),
			parse(t, echo(`{"name":"SECRET","version":"SECRET","url":"http://10.0.0.1/SECRET","skills":[{"id":"SECRET"},{"id":"a","tags":["SECRET"]}]}`)),
		} {
			skills, result := convertAll(t, target, doc)
			testkit.WantEqual(t, place+": skills and skips", []int{len(skills), len(result.Skipped)}, []int{1, 1})
			src := NewSource(target)
			all := fmt.Sprint(string(skills[0].JSON()), skills[0].native, result.Notes, result.Skipped, src.Shown, src.Location, src.Clean(echo("no SECRET")))
			if strings.Contains(all, secret) {
				t.Errorf("%s leaked: %s", place, all)
			}
		}
	}
}

func TestSettingThatNamesAToolHidesNothing(t *testing.T) {
	target := upstream.Target{Command: &upstream.Command{Program: "tides", Env: map[string]string{"TOOLS": "predict_tides"}}}
	testkit.WantEqual(t, "tags", only(t, target, live(t, target, "tides", `{"name":"predict_tides"}`)).Tags[1], "predict_tides")
}

func TestWhatWasReadWithAHeaderNeedsIt(t *testing.T) {
	target := upstream.Target{URL: testEndpoint, Header: http.Header{"Authorization": {"Bearer " + secret}, "Accept": {"application/json"}}}
	for native, doc := range map[string]Document{
		`"headers":[{"name":"Authorization","isRequired":true,"isSecret":true,"value":"Bearer {token}"`: live(t, target, "tides", search),
		`{"Authorization":{"type":"http","scheme":"bearer"}},"security":[{"Authorization":[]}]`:         parse(t, testkit.Card("https://a.example.com", "")),
		`"securityRequirements":[{"schemes":{"Authorization":{}}}]`:                                     parse(t, saved(t, "card-tenant.json")),
	} {
		s := only(t, target, doc)
		testkit.WantEqual(t, "needs", []any{s.Access, s.Auth.Header}, []any{skill.Restricted, "Authorization"})
		testkit.WantMention(t, s.native, native)
	}
	testkit.WantEqual(t, "a registry's server", only(t, target, parse(t, testkit.RegistryEntry("1", true, testkit.PlainRemote))).Access, skill.Public)
}

func TestCardIsCalledWhereItWasAsked(t *testing.T) {
	for _, c := range []struct{ asked, card, want string }{
		{"https://tides.example.com/?x=1", saved(t, "wildcard.json"), "https://tides.example.com/"},
		{"", saved(t, "wildcard.json"), "http://localhost:8000/"},
		{"http://[fd00::1]:81", testkit.Card("[::]:50051", `,"preferredTransport":"GRPC"`), "grpc://[fd00::1]:50051"},
		{"http://10.0.0.5:81", testkit.Card("http://localhost:81/a2a", ""), "http://10.0.0.5:81/a2a"},
		{"http://10.0.0.5:82", testkit.Card("http://localhost:81/a2a", ""), "http://localhost:81/a2a"},
	} {
		s := only(t, upstream.Target{URL: c.asked}, parse(t, c.card))
		testkit.WantEqual(t, "endpoint", s.Endpoint.URL, c.want)
		testkit.WantMention(t, s.native, `"url":"`+strings.TrimPrefix(c.want, "grpc://")+`"`)
	}
}

func TestEndpointOverridesEveryKind(t *testing.T) {
	const inner = "http://inner.example.com/x"
	url, command := upstream.Target{URL: inner}, upstream.Target{Command: &upstream.Command{Program: "npx", Args: []string{"inner"}}}
	for _, c := range []struct {
		target upstream.Target
		doc    Document
	}{
		{url, live(t, url, "tides", search)},
		{command, live(t, command, "tides", search)},
		{url, parse(t, testkit.Card(inner, `,"additionalInterfaces":[{"url":"`+inner+`/rest","transport":"HTTP+JSON"}]`))},
		{url, parse(t, testkit.RegistryEntry("1", true, `{"type":"sse","url":"`+inner+`"}`))},
		{url, parse(t, `{"name":"a/b","packages":[{"registryType":"npm","identifier":"inner"}]}`)},
	} {
		c.target.Endpoint = testEndpoint
		s := only(t, c.target, c.doc)
		testkit.WantEqual(t, "endpoint", s.Endpoint.URL, testEndpoint)
		testkit.WantMention(t, s.native, `"url":"`+testEndpoint+`"`)
		testkit.WantEqual(t, s.native+" has another address", strings.Contains(s.native, "inner"), false)
	}
}

func TestIDsOfLocalServers(t *testing.T) {
	ids := func(url, name string, tools ...string) (all []string) {
		target := upstream.Target{URL: url}
		skills, _ := convertAll(t, target, live(t, target, name, tools...))
		for _, s := range skills {
			all = append(all, s.ID+" "+s.Tags[1])
		}
		return all
	}
	for url, want := range map[string]string{
		"http://localhost:1": "acme.tide-tables", "http://10.0.0.5": "acme.tide-tables", "http://tides:80": "acme.tide-tables",
		"http://a.cluster.local": "acme.tide-tables", testEndpoint: "com.example.mcp",
	} {
		testkit.WantEqual(t, url, ids(url, "acme/Tide Tables", search), []string{want + ".search-v1 search"})
	}
	testkit.WantEqual(t, "replicas", ids("http://10.0.0.5", "tides", `{"name":"a_b"}`, `{"name":"a-b"}`), ids("http://[::1]:2", "tides", `{"name":"a-b"}`, `{"name":"a_b"}`))
	testkit.WantEqual(t, "a tool in another script, beside a sibling", slices.Contains(ids("http://[::1]", "s", `{"name":"天气"}`, `{"name":"时间"}`), ids("http://[::1]", "s", `{"name":"时间"}`)[0]), true)
	testkit.WantEqual(t, "names in another script agree", ids("http://[::1]", "時間", search)[0] == ids("http://[::1]", "天気", search)[0], false)
}

func TestOnlyEnabledToolsAreConverted(t *testing.T) {
	target := upstream.Target{URL: testEndpoint, EnabledTools: []string{"a", "b"}, DisabledTools: []string{"b"}}
	testkit.WantEqual(t, "name", only(t, target, live(t, target, "tides", `{"name":"a"}`, `{"name":"b"}`, `{"name":"c"}`)).Name, "a")
}

func TestABridgeInAClientConfigurationIsPassedOver(t *testing.T) {
	target := upstream.Target{Name: "fleet", URL: "https://skills.example.com/mcp"}
	if all, _ := convertAll(t, target, live(t, target, "skillnode", `{"name":"find_skills"}`)); len(all) > 0 {
		t.Errorf("got %s", all[0].ID)
	}
}
