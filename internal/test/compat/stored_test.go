package compat

import (
	"archive/zip"
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	mocknet "github.com/libp2p/go-libp2p/p2p/net/mock"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
	"github.com/skillnode/skillnode/store"
)

func TestWhatAReleaseStoredOpensWhole(t *testing.T) {
	for _, release := range []string{"3c59c8a", "e78f23f"} {
		t.Run(release, func(t *testing.T) {
			archive, err := zip.OpenReader(filepath.Join("testdata", release+".zip"))
			must(t, err)
			defer archive.Close()
			dir := t.TempDir()
			must(t, os.CopyFS(dir, archive))
			checkRecording(t, dir)
		})
	}
}

func checkRecording(t *testing.T, dir string) {
	var want facts
	must(t, json.Unmarshal(readFile(t, dir, factsFile), &want))

	t.Run("data folder", func(t *testing.T) {
		n := want.open(t, filepath.Join(dir, dataFolder))
		want.checkOwn(t, n)
		want.checkCache(t, n)
	})
	t.Run("backup", func(t *testing.T) {
		data := filepath.Join(t.TempDir(), "data")
		current.Run(t, "restore", filepath.Join(dir, backupFile), "--data", data)
		want.checkLease(t, data)
		n := want.open(t, data)
		want.checkOwn(t, n)
		if n.OwnerToken() != want.OwnerToken {
			t.Error("the owner token changed")
		}
	})
	t.Run("import from a file", func(t *testing.T) { checkImportedFile(t, filepath.Join(dir, fromFile)) })
	t.Run("import from a URL", func(t *testing.T) { checkImportedURL(t, filepath.Join(dir, fromURL)) })
}

// open starts a node at the time of the recording. It is on a mock network, since the port of the peer that it
// remembers may be anybody's now.
func (want facts) open(t *testing.T, data string) *node.Node {
	key, err := store.Identity(store.IdentityPath(data), false)
	must(t, err)
	network := mocknet.New()
	t.Cleanup(func() { network.Close() })
	h, err := network.AddPeer(key, ma.StringCast("/ip6/100::1/tcp/7471"))
	must(t, err)
	age := time.Since(want.Time)
	return testnet.Start(t, node.Config{DataDir: data, Host: h, Now: func() time.Time { return time.Now().Add(-age) }})
}

func (want facts) checkOwn(t *testing.T, n *node.Node) {
	if n.PeerID() != want.PeerID {
		t.Errorf("the identity changed")
	}
	must(t, testnet.Lists(n, node.Query{Publisher: want.PeerID, Private: true}, "stored", "private", "leased", "link"))
	must(t, testnet.Lists(n, node.Query{Publisher: want.PeerID}, "stored", "leased", "link"))
	for _, d := range []*skill.Descriptor{public("stored"), private("private"), public("leased")} {
		checkDescriptor(t, n, d)
	}
	for token, grant := range map[string]node.Grant{
		want.OwnerToken: {Private: true, Owner: true},
		want.Token:      {Private: true, PublishPrefix: "ci."},
	} {
		if got, _ := n.Authenticate(token); got != grant {
			t.Errorf("a token grants %+v, want %+v", got, grant)
		}
	}
	if want.Natives {
		if got, err := n.NativeJSON(t.Context(), get(t, n, "stored")); !bytes.Equal(got, testnet.Native("stored")) {
			t.Errorf("the native description is %s, %v", got, err)
		}
	}
}

// checkCache finds the skills of a neighbour that is gone, and its address.
func (want facts) checkCache(t *testing.T, n *node.Node) {
	checkDescriptor(t, n, public("theirs"))
	if want.Natives {
		if got, err := n.File(t.Context(), get(t, n, "skills.notes-v1"), "SKILL.md"); string(got) != notes {
			t.Errorf("the file is %q, %v", got, err)
		}
	}
	testkit.Eventually(t, func() error { return testnet.HasProblem(n, "unreachable") })
	if problems := n.Problems(); len(problems) != 1 || problems[0].Subject != want.Neighbour {
		t.Errorf("it should only be calling the peer that it remembers: %v", problems)
	}
}

func (want facts) checkLease(t *testing.T, data string) {
	disk, err := store.Open(data)
	must(t, err)
	defer disk.Close()
	skills, err := disk.Skills()
	must(t, err)
	for _, s := range skills {
		if s.LeaseEnd.IsZero() == (s.ID == "leased") || s.LeaseEnd.After(want.Time.Add(time.Hour)) {
			t.Errorf("the lease of %s ends at %v", s.ID, s.LeaseEnd)
		}
	}
}

func get(t *testing.T, n *node.Node, id string) node.Skill {
	t.Helper()
	s, err := n.Get(node.Ref{ID: id, Private: true})
	must(t, err)
	return s
}

func checkDescriptor(t *testing.T, n *node.Node, want *skill.Descriptor) {
	t.Helper()
	got, err := n.Descriptor(t.Context(), get(t, n, want.ID).Ref())
	must(t, err)
	if !bytes.Equal(got.JSON(), want.JSON()) {
		t.Errorf("got %s, want %s", got.JSON(), want.JSON())
	}
}

// Only the record tells which file may be updated, and which access was chosen.
func checkImportedFile(t *testing.T, out string) {
	const edited, plain = "test.edited-v1.json", "test.plain-v1.json"
	sources := t.TempDir()
	replaceIn(t, out, importRecord, sourcesMark, sources)
	before := descriptors(t, out)

	importTools(t, current, sources, out, "Second text.")
	after := descriptors(t, out)
	if len(after) != len(before) || !bytes.Equal(after[edited], before[edited]) {
		t.Errorf("an edit was lost, or a file was added: %s", after)
	}
	if !bytes.Contains(after[plain], []byte("Second text.")) || !bytes.Contains(after[plain], []byte(`"restricted"`)) {
		t.Errorf("the unedited file did not follow its source: %s", after[plain])
	}
	importTools(t, current, sources, out, "Second text.")
	if again := descriptors(t, out); !maps.EqualFunc(again, after, bytes.Equal) {
		t.Errorf("importing again changed the folder: %s", again)
	}
	n := testnet.Start(t, node.Config{SkillsDir: out})
	must(t, testnet.Lists(n, node.Query{}, "test.edited-v1", "test.plain-v1"))
}

// 3c59c8a made ids of any host, and recorded a URL's path as it was.
func checkImportedURL(t *testing.T, out string) {
	before := slices.Collect(maps.Keys(descriptors(t, out)))
	importCard(t, current, out)
	after := descriptors(t, out)
	if len(before) != 1 || len(after) != 1 {
		t.Fatalf("the id changed from %s: %s", before, after)
	}
	if d := after[before[0]]; !bytes.Contains(d, []byte(`"private"`)) || !bytes.Contains(d, []byte("//tides.invalid")) {
		t.Errorf("it lost its access, or kept its wildcard host: %s", d)
	}
	readFile(t, out, strings.TrimSuffix(before[0], ".json")+".native")
	if record := readFile(t, out, importRecord); bytes.Contains(record, []byte(secretPath)) {
		t.Errorf("the record still has the URL's secret: %s", record)
	}
}

// descriptors reads those in a folder, by file name.
func descriptors(t *testing.T, dir string) map[string][]byte {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*.json"))
	must(t, err)
	files := map[string][]byte{}
	for _, path := range paths {
		files[filepath.Base(path)] = readFile(t, path)
	}
	return files
}
