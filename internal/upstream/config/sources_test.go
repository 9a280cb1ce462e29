package config_test

import (
	"slices"
	"testing"

	"github.com/skillnode/skillnode/internal/upstream/access"
)

const threeServers = `{"mcpServers": {"memory": {"command": "m"}, "web": {"url": "http://w/"}, "bad": {"url": "${UNSET}"}}}`

func TestSources(t *testing.T) {
	want(t, load(t, "etc/sources.json", `{"sources": [
		{"from": "http://127.0.0.1:3001/mcp", "endpoint": "https://tides.example.com:${PORT}/mcp", "prefix": "com.example.tides",
		 "access": "${LEVEL}", "type": "api", "headers": {"Authorization": "Bearer ${KEY}"}},
		{"from": "../mcp.json", "only": ["memory"]}, // a comment
		{"from": "tools.json", "headers": {"A": "b"}},
	]}`, "mcp.json", threeServers, "etc/tools.json", `{"tools": []}`),
		"http://127.0.0.1:3001/mcp <Authorization: Bearer s3cret> secrets[s3cret] https://tides.example.com:3001/mcp com.example.tides private api",
		`memory ["m"] in DIR`,
		"DIR/etc/tools.json")
}

func TestNestedSourcesNeverWidenAccess(t *testing.T) {
	want(t, load(t,
		"outer.json", `{"sources": [{"from": "inner.json", "access": "restricted", "prefix": "outer"}]}`,
		"inner.json", `{"sources": [{"from": "http://a/", "access": "private", "prefix": "inner"}, {"from": "http://b/", "access": "public"}, {"from": "outer.json"}]}`),
		"http://a/ outer private",
		"http://b/ outer restricted",
		"problem: DIR/inner.json: source 3: DIR/outer.json leads back to itself; it may have meant any folder, or any server of a configuration, so none with wider access is published")
}

func TestASlipRefusesTheWholeSourcesFile(t *testing.T) {
	const keys = "; use from, endpoint, prefix, access, type, headers, only, call or call_read_only"
	for entry, message := range map[string]string{
		`{"from": "http://a/", "Access": "private"}`:                     `source 2: unknown key "Access"` + keys,
		`{"from": "http://a/", "visibility": "private"}`:                 `source 2: unknown key "visibility"` + keys,
		`{"from": "http://a/", "access": "private", "access": "public"}`: `the key "access" is repeated; keep one`,
		`{"from": "http://a/", "access": "Private"}`:                     `source 2: unknown access level "Private": use public, restricted or private`,
		`{"from": "http://a/", "access": null}`:                          `source 2: unknown access level "": use public, restricted or private`,
		`{"from": "http://a/", "type": "tool"}`:                          `source 2: unknown capability type "tool": use plugin, api, knowledge or task`,
		`{"from": "mcp.json", "only": []}`:                               `source 2: "only" is empty; name a server, or remove it`,
		`{"from": "mcp.json", "only": "memory"}`:                         `source 2: "only" cannot be a string`,
		`{"access": "private"}`:                                          `source 2: it needs "from", a URL or a path`,
	} {
		want(t, load(t, "s.json", `{"sources": [{"from": "http://good/"}, `+entry+`]}`), "error: DIR/s.json: "+message)
	}
	want(t, load(t, "s.json", `{"sources": [{"from": "http://a/"}], "access": "private"}`), `error: DIR/s.json: unknown key "access"; a sources file has only "sources"`)
	want(t, load(t, "s.json", `{"Sources": []}`), `error: DIR/s.json: unknown key "Sources"; a sources file has only "sources"`)
}

func TestASourceThatCannotBeReadLosesNoOther(t *testing.T) {
	for entry, problem := range map[string]string{
		`{"from": "http://a/${UNSET}"}`:                    "s.json: source 1: the environment variable UNSET is not set",
		`{"from": "http://a/", "headers": {"A": "${KEY"}}`: "s.json: source 1: a ${ lacks its }",
		`{"from": "http://a/", "access": "${EMPTY}"}`:      `s.json: source 1: the variable in "access" is not public, restricted or private`,
		`{"from": "http://a/", "only": ["a"]}`:             `s.json: source 1: "only" picks servers from an MCP client configuration, or skills from a folder, and this is neither`,
		`{"from": "gone.json"}`:                            "s.json: source 1: open DIR/gone.json: no such file or directory",
		`{"from": "mcp.json", "only": ["Memory"]}`:         `mcp.json: "only" names "Memory", which it does not list`,
	} {
		want(t, load(t, "s.json", `{"sources": [`+entry+`, {"from": "http://good/"}]}`, "mcp.json", threeServers), "http://good/", "problem: DIR/"+problem)
	}
}

func TestAServerThatIsNamedTwiceHasTheNarrowerAccess(t *testing.T) {
	const all, private = `{"from": "mcp.json", "only": ["memory", "web"]}`, `{"from": "mcp.json", "only": ["memory"], "access": "private", "prefix": "p"}`
	const public = `{"from": "mcp.json", "only": ["memory"], "access": "public", "prefix": "q"}`
	both := func(first, second string) string {
		return load(t, "s.json", `{"sources": [`+first+", "+second+`]}`, "mcp.json", threeServers)
	}
	want(t, both(all, private), "web http://w/", `memory ["m"] in DIR p private`)
	want(t, both(private, all), `memory ["m"] in DIR p private`, "web http://w/")
	want(t, both(private, public), `memory ["m"] in DIR p private`, `memory ["m"] in DIR q public`)
}

func TestAnEntryAtFaultStillHidesWhatItMayHaveMadePrivate(t *testing.T) {
	const all = `{"from": "mcp.json", "only": ["memory", "web"]}`
	for private, left := range map[string][]string{
		`{"from": "mcp.json", "only": ["memory"], "access": "${UNSET}"}`:                        {"web"},
		`{"from": "mcp.json", "only": ["memory"], "access": "private", "endpoint": "${UNSET}"}`: {"web"},
		`{"from": "mcp.json", "only": ["Memory"], "access": "private"}`:                         nil,
		`{"from": "http://w/", "access": "private", "headers": {"A": "${UNSET}"}}`:              {"memory"},
		`{"from": "mpc.json", "only": ["memory"], "access": "private"}`:                         nil,
		`{"from": "${UNSET}/mcp.json", "access": "private"}`:                                    nil,
		`{"from": "http://w/", "access": "private", "only": ["tool"]}`:                          {"memory"},
	} {
		for _, entries := range []string{all + "," + private, private + "," + all} {
			_, path := folder(t, "s.json", `{"sources": [`+entries+`]}`, "mcp.json", threeServers)
			result, err := loader.Load(path)
			var names []string
			for _, target := range access.Readable(result.Targets) {
				names = append(names, target.Name)
			}
			if err != nil || !slices.Equal(names, left) || len(result.Problems) != 1 {
				t.Errorf("%s gives\n%s", entries, describe(result, err))
			}
		}
	}
}
