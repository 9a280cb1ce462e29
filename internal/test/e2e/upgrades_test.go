package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
)

func TestARollingUpdateNeverUnlistsTheService(t *testing.T) {
	t.Parallel()
	hub := skillnode.Serve(t)
	flags := []string{"--identity", filepath.Join(t.TempDir(), "service.key"), "--withdraw-on-exit", "--peer", hub.Addr()}
	skillnode.Run(t, "id", flags[0], flags[1])
	older := skillnode.Serve(t, append(flags, "--skills", folderOf(t, "service", "old"))...)
	testproc.AwaitAll(t, nodes{hub}, "service", "old")
	events, err := hub.Owner().Watch(t.Context(), node.Query{})
	must(t, err)
	defer events.Close()

	newer := skillnode.Serve(t, append(flags, "--skills", folderOf(t, "service", "new"))...)
	testkit.Eventually(t, func() error { return older.HasProblem("duplicate_identity") })
	older.Stop()
	publish(t, newer, "last")

	var got []string
	for !slices.Contains(got, "added last") {
		event, err := events.Next()
		must(t, err)
		got = append(got, fmt.Sprint(event.Kind, " ", event.Skill.ID))
	}
	testproc.AwaitAll(t, nodes{hub}, "service", "new", "last")
	if slices.ContainsFunc(got, func(e string) bool { return e == "removed service" || e == "removed new" || e == "added old" }) {
		t.Errorf("the hub saw %q", got)
	}
}

// Each side keeps a seed and a member, so neither is alone or incomplete.
func TestANetworkSplitByAKeySetsOffAnAlertOnBothSides(t *testing.T) {
	t.Parallel()
	oldKey, newKey := newNetworkKey(t), newNetworkKey(t)
	var hosts [][]string
	var peers []string
	for i := range 4 {
		data, listen := t.TempDir(), testproc.Loopback(testproc.FreePort(t))
		hosts = append(hosts, []string{"--data", data, "--listen", listen, "--skills", folderOf(t, fmt.Sprint(i))})
		if isSeed := i%2 == 0; isSeed {
			peers = append(peers, "--peer", listen+"/p2p/"+skillnode.Run(t, "id", "--data", data))
		}
	}
	serve := func(host int, key string) *testproc.Node {
		return skillnode.Serve(t, slices.Concat(hosts[host], peers, []string{"--network-key", key})...)
	}
	fleet := nodes{serve(0, oldKey), serve(1, oldKey), serve(2, oldKey), serve(3, oldKey)}
	testproc.AwaitAll(t, fleet, "0", "1", "2", "3")

	for host := range 2 {
		fleet[host].Stop()
		fleet[host] = serve(host, newKey)
	}
	testproc.AwaitAll(t, fleet[:2], "0", "1")
	testkit.Within(t, healTime, testproc.Each(fleet, func(n *testproc.Node) error {
		const series = `skillnode_problems{kind="wrong_network_key"} `
		metrics := string(download(t, n.HTTP(), n.Bridge+"/metrics", ""))
		if !strings.Contains(metrics, series) || strings.Contains(metrics, series+"0") {
			return fmt.Errorf("%s does not count the wrong key", n.PeerID)
		}
		return nil
	}))
}
