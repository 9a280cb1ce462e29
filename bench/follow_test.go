//go:build bench && linux

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillnode/skillnode/internal/test/testmcp"
	"github.com/skillnode/skillnode/internal/test/testproc"
)

// followedTool is about 700 bytes of JSON.
func followedTool(server, tool int) *mcp.Tool {
	return &mcp.Tool{
		Name:        fmt.Sprintf("search_records_%d", tool),
		Description: fmt.Sprintf("Searches collection %d of service %d. ", tool, server) + strings.Repeat("Returns the records that match, newest first. ", 4),
		InputSchema: jsontext.Value(`{"type":"object","required":["query"],"properties":{
			"query":{"type":"string","description":"The words to look for in titles and bodies."},
			"limit":{"type":"integer","minimum":1,"maximum":100,"default":20,"description":"The most records to return."},
			"state":{"type":"string","enum":["open","closed","all"],"description":"Which records to include."}}}`),
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}
}

// Each server has its own port and announces changes, so the node holds a stream open to each.
func TestFollowing(t *testing.T) {
	const servers, tools, watched = 200, 20, time.Minute
	var urls, args []string
	for i := range servers {
		server := testmcp.New(fmt.Sprint("service-", i))
		for j := range tools {
			server.AddTool(followedTool(i, j), nil)
		}
		url := testmcp.Serve(t, testmcp.Streamable(server))
		urls, args = append(urls, url), append(args, "--follow", url)
	}
	folder := t.TempDir()
	skillnode.Run(t, append([]string{"import", "--out", folder}, urls...)...)
	fromFiles := awaitTotal(t, skillnode.Serve(t, "--skills", folder), servers*tools)
	baseline, following := skillnode.Serve(t), awaitTotal(t, skillnode.Serve(t, args...), servers*tools)
	resident(t, following)

	share := func(n *testproc.Node) func() float64 { // in percent of a core
		before, began := cpuTicks(t, n), time.Now()
		return func() float64 { return float64(cpuTicks(t, n)-before) / time.Since(began).Seconds() }
	}
	idleShare, busyShare := share(baseline), share(following)
	time.Sleep(watched)
	idle, busy := idleShare(), busyShare()
	report(busy-idle < 5, "under 5% of a core", "CPU, following %d servers of %d tools: %.1f%% of a core; following nothing: %.1f%%", servers, tools, busy, idle)
	without, with := resident(t, baseline), resident(t, following)
	report(with.now-without.now < 30, "under 30 MiB more", "resident: %v; following nothing: %v; %.0f MiB more. With the same skills from files: %v",
		with, without, with.now-without.now, resident(t, fromFiles))
	awaitTotal(t, following, servers*tools)
}
