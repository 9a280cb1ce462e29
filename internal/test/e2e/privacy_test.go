package e2e

import (
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

const secret = "nobody-may-know"

// secretSkill returns a private skill with the secret in every member that is free text.
func secretSkill(name string) *skill.Descriptor {
	d := testnet.Descriptor(secret+"."+name, skill.API, skill.Private)
	d.Provider.Name, d.Tags = secret, []string{secret}
	d.Endpoint.URL += "/" + secret
	return d
}

func TestPrivateSkillsReachNoOtherDisk(t *testing.T) {
	t.Parallel()
	dir := folderOf(t, "in-the-open")
	save(t, dir, secretSkill("file"))
	friendData := t.TempDir()
	friendID := skillnode.Run(t, "id", "--data", friendData)
	owner := skillnode.Serve(t, "--skills", dir, "--share-with", friendID, "--log-level", "debug")
	friend := skillnode.Serve(t, "--data", friendData, "--peer", owner.Addr(), "--log-level", "debug")
	stranger := skillnode.Serve(t, "--peer", owner.Addr(), "--peer", friend.Addr(), "--log-level", "debug")

	owner.Run("publish", save(t, t.TempDir(), secretSkill("stored")))
	publish(t, owner, "published-later")
	testproc.AwaitAll(t, nodes{owner, friend, stranger}, "in-the-open", "published-later")
	for _, d := range []*skill.Descriptor{secretSkill("file"), secretSkill("stored")} {
		testkit.Eventually(t, func() error {
			_, err := friend.Owner().Descriptor(t.Context(), skillOf(owner, d.ID))
			return err
		})
		if _, err := stranger.Owner().Descriptor(t.Context(), skillOf(owner, d.ID)); err == nil {
			t.Errorf("a stranger fetched %s", d.ID)
		}
	}
	wantFound(t, stranger.Run("find", "--json"), "in-the-open", "published-later")

	for _, n := range (nodes{friend, stranger}) {
		must(t, n.Lists(node.Query{Tag: secret}))
		must(t, serves(t, n, owner, "in-the-open"))
		n.Stop()
		if leaks := filesHolding(t, n.Data, secret); len(leaks) > 0 {
			t.Errorf("a private skill is in %v", leaks)
		}
		if len(filesHolding(t, n.Data, publicAPI("in-the-open").Description)) == 0 {
			t.Error("the search cannot see even a public skill in the data folder")
		}
	}
	if strings.Contains(stranger.Stderr(), secret) {
		t.Error("a private skill is in a stranger's log")
	}
}

func TestOutsidersLearnNothingOfAClosedNetwork(t *testing.T) {
	t.Parallel()
	key := []string{"--network-key", newNetworkKey(t)}
	for name, c := range map[string]struct{ inside, outside []string }{
		"another key":              {key, []string{"--network-key", newNetworkKey(t)}},
		"no key":                   {key, nil},
		"a key to an open network": {nil, key},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			insider := skillnode.Serve(t, append([]string{"--skills", folderOf(t, secret)}, c.inside...)...)
			member := skillnode.Serve(t, append([]string{"--peer", insider.Addr()}, c.inside...)...)
			outsider := skillnode.Serve(t, append([]string{"--peer", insider.Addr(), "--skills", folderOf(t, "outside")}, c.outside...)...)

			wantDiagnosis(t, outsider, "wrong_network_key", "--network-key")
			if found := skillnode.Try(t, append([]string{"find", "--peer", insider.Addr()}, c.outside...)...); found.Status != 1 || found.Stdout != "" {
				t.Errorf("find from outside: %+v", found)
			}
			wantFound(t, skillnode.Run(t, append([]string{"find", "--json", "--peer", insider.Addr()}, c.inside...)...), secret)
			testproc.AwaitAll(t, nodes{insider, member}, secret)
			must(t, outsider.Lists(node.Query{}, "outside"))

			outsider.Stop()
			wantMention(t, outsider.Stderr(), "network key")
			for _, fact := range []string{secret, member.PeerID} {
				if leaks := filesHolding(t, outsider.Data, fact); len(leaks) > 0 {
					t.Errorf("%s is in %v", fact, leaks)
				}
			}
		})
	}
}
