package convert

import (
	"fmt"
	"net/http"
	"regexp"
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

func variablesOf(values ...string) (all []upstream.Variable) {
	for _, value := range values {
		all = append(all, upstream.Variable{Name: "GIVEN", Value: value})
	}
	return all
}

func TestConfiguredURLsAreMasked(t *testing.T) {
	for given, want := range map[string]string{
		"https://a.example.com/mcp?login":                        "https://a.example.com/mcp?login",
		"https://a.example.com/mcp?tok3n9":                       "https://a.example.com/mcp?{credential}",
		"https://a.example.com/mcp?region=eu&api-key=x#y":        "https://a.example.com/mcp?region={region}&api-key={api_key}",
		"https://a.example.com/" + uuid + "/0123456789abcdef/x":  "https://a.example.com/{credential}/{credential2}/x",
		"https://acme.example.com/acme/mcp":                      "https://{host}.example.com/{credential}/mcp",
		"https://a.example.com/k7x2m9q4w8z1p5rt/Xk7Qm2Zp9LwR/v1": "https://a.example.com/{credential}/{credential2}/v1",
		"https://k7x2m9q4.example.com:8443/us-east-1":            "https://{host}.example.com:8443/us-east-1",
		"http://k7x2m9q4.localhost/":                             "http://{host}.localhost/",
		"https://huggingface.co/mcp":                             "https://huggingface.co/mcp",
		"http://0.0.0.0:8000/mcp":                                "http://localhost:8000/mcp",
	} {
		target := upstream.Target{URL: given, Variables: variablesOf("acme", "/home/me/mcp")}
		s := only(t, target, live(t, target, "tides", search))
		testkit.WantEqual(t, "endpoint", s.Endpoint.URL, want)
		testkit.WantEqual(t, want+" is restricted", s.Access == skill.Restricted, strings.Contains(want, "{"))
		testkit.WantMention(t, s.native, `"url":"`+want+`"`)
	}

	named := "https://a.example.com/" + uuid + "?region=eu&space=" + uuid
	target := upstream.Target{URL: named, Options: upstream.Options{Endpoint: named}}
	testkit.WantEqual(t, "named endpoint", only(t, target, live(t, target, "tides", search)).Endpoint.URL, named)

	target = upstream.Target{URL: testEndpoint, Variables: variablesOf(testEndpoint)}
	testkit.WantEqual(t, "endpoint from a variable", only(t, target, live(t, target, "tides", search)).Endpoint.URL, testEndpoint)

	const hook = "https://harbour.example.com/hooks/swordfish/mcp"
	target = upstream.Target{Name: "hook", URL: hook, Variables: variablesOf(hook)}
	s, src := only(t, target, live(t, target, "tides", search)), NewSource(target)
	testkit.WantEqual(t, "a whole URL from a variable", []string{s.ID, s.Endpoint.URL, src.Clean("lookup harbour.example.com: no such host")},
		[]string{"hook.search-v1", "https://{host}.example.com/{credential}/{credential3}/mcp", "lookup {host}.example.com: no such host"})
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
	target := upstream.Target{URL: testEndpoint, Tools: upstream.Switches{On: []string{"a", "b"}, Off: []string{"b"}}}
	testkit.WantEqual(t, "name", only(t, target, live(t, target, "tides", `{"name":"a"}`, `{"name":"b"}`, `{"name":"c"}`)).Name, "a")
}

func TestABridgeInAClientConfigurationIsPassedOver(t *testing.T) {
	target := upstream.Target{Name: "fleet", URL: "https://skills.example.com/mcp"}
	if all, _ := convertAll(t, target, live(t, target, "skillnode", `{"name":"find_skills"}`)); len(all) > 0 {
		t.Errorf("got %s", all[0].ID)
	}
}

func TestEntriesOfOneFileNeverShareAnID(t *testing.T) {
	entry := func(name, project, url, prefix string) upstream.Target {
		entries := []upstream.Entry{{File: "mcp.json", Name: name, Project: project}}
		return upstream.Target{Name: name, URL: url, Entries: entries, Options: upstream.Options{Prefix: prefix}}
	}
	const local = "http://10.0.0.5/mcp"
	for want, targets := range map[string][]upstream.Target{
		`^deploy\.search-v1 deploy-staging\.search-v1$`: {entry("deploy", "", local, ""),
			entry("deploy-staging", "", local, "")},
		`^com\.example\.mcp\.a\.search-v1 com\.example\.mcp\.b\.search-v1$`: {entry("a", "", testEndpoint, ""),
			entry("b", "", testEndpoint+"/b", "")},
		`^ours\.a\.search-v1 ours\.b\.search-v1 theirs\.search-v1$`: {entry("a", "", local, "ours"),
			entry("b", "", local, "ours"), entry("b", "", local, "theirs")},
		`^db-live-\w{6}\.search-v1 db-live-\w{6}\.search-v1$`: {entry("db_live", "", local, ""), entry("db-live", "", local, "")},
		`^db-\w{6}\.search-v1 db-\w{6}\.search-v1$`:           {entry("db", "/a", local, ""), entry("db", "/b", local, "")},
	} {
		Qualify(targets)
		var ids []string
		for _, target := range targets {
			s := only(t, target, live(t, target, "tides", search))
			ids = append(ids, s.ID)
			testkit.WantEqual(t, s.ID+" has its entry's name as a tag", slices.Contains(s.Tags, target.Name), true)
		}
		if !regexp.MustCompile(want).MatchString(strings.Join(ids, " ")) || ids[0] == ids[1] {
			t.Errorf("got %q, want %s", ids, want)
		}
	}
}

func TestAYearIsNoMajorVersion(t *testing.T) {
	for version, want := range map[string]string{"2025.4.25": "-v1", "20260114": "-v1", "12.0.1": "-v12", "0.3": "-v0"} {
		s := convertOne(t, fmt.Sprintf(`{"serverInfo":{"version":%q},"tools":[%s]}`, version, search))
		testkit.WantEqual(t, version, s.ID, "com.example.mcp.search"+want)
	}
}

func TestSwitchesInTheWrongCase(t *testing.T) {
	target := upstream.Target{URL: testEndpoint, Tools: upstream.Switches{On: []string{"high", "Low", "wipe"}, Off: []string{"WIPE"}}}
	skills, result := convertAll(t, target, live(t, target, "tides", `{"name":"high"}`, `{"name":"low"}`, `{"name":"wipe"}`))
	testkit.WantEqual(t, "skills", []any{len(skills), skills[0].Name}, []any{1, "high"})
	testkit.WantMention(t, result.Notes, "Low: the configuration has a switch", "WIPE: the configuration has a switch")
}

func TestAHeaderThatIsNoSecretAsksForNoCredentials(t *testing.T) {
	for header, want := range map[[2]string]skill.Access{
		{"X-Region", "us-east-1"}: skill.Public, {"X-Toolsets", "repos,issues"}: skill.Public,
		{"X-Org", secret}: skill.Restricted, {"X-Pin", "tide"}: skill.Restricted, {"X-Who", "Bearer tide"}: skill.Restricted,
	} {
		target := upstream.Target{URL: testEndpoint, Header: http.Header{header[0]: {header[1]}}}
		s := only(t, target, live(t, target, "tides", search))
		testkit.WantEqual(t, header[0], []any{s.Access, s.Auth.Type == noAuth}, []any{want, want == skill.Public})
		testkit.WantEqual(t, "its value is published", strings.Contains(s.native, `"`+header[1]+`"`), false)
	}
}
