package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/internal/view/ssp"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// localOrigin returns an origin on this machine, and the flags that make a node serve it.
// It has a name, because an IP address owns no ids.
func localOrigin(t *testing.T) (origin string, flags []string) {
	port := testproc.FreePort(t)
	origin = fmt.Sprintf("http://localhost:%d", port)
	return origin, []string{"--public-url", origin, "--http", fmt.Sprintf("127.0.0.1:%d", port)}
}

func TestImpostorIsNotVerified(t *testing.T) {
	t.Parallel()
	const id = "localhost.translate-v1"
	origin, flags := localOrigin(t)
	honest := skillnode.Serve(t, append(flags, "--skills", folderOf(t, id))...)
	forged, dir := publicAPI(id), t.TempDir()
	forged.Endpoint.URL = "https://impostor.example.com/call"
	save(t, dir, forged)
	impostor := skillnode.Serve(t, "--public-url", origin, "--skills", dir, "--peer", honest.Addr())
	third := skillnode.Serve(t, "--verify-origins", "--allow-private-origins", "--peer", impostor.Addr())

	testproc.AwaitAll(t, nodes{third}, id, id)
	testkit.Eventually(t, func() error { return third.Lists(node.Query{Verified: true}, id) })
	for _, s := range decode[ssp.Page](t, third.Run("find", "--json")).Skills {
		if want := map[string]string{honest.PeerID: origin}[s.Publisher.PeerID]; s.Publisher.VerifiedOrigin != want {
			t.Errorf("%s has the verified origin %q, want %q", s.Publisher.PeerID, s.Publisher.VerifiedOrigin, want)
		}
	}
	wantFound(t, third.Run("find", "--json", "--verified"), id)
	wantSameJSON(t, []byte(third.Run("get", id)), publicAPI(id).JSON())
	wantSameJSON(t, []byte(third.Run("get", id, "--publisher", impostor.PeerID)), forged.JSON())

	// A node that checks no origins has nothing to choose by.
	undecided := impostor.Try("get", id)
	if undecided.Status != 1 || undecided.Stdout != "" {
		t.Errorf("get guessed: %+v", undecided)
	}
	wantMention(t, undecided.Stderr, honest.PeerID, impostor.PeerID)
}

func TestSignedEditionVerifies(t *testing.T) {
	t.Parallel()
	origin, flags := localOrigin(t)
	dir := t.TempDir()
	for _, access := range []skill.Access{skill.Public, skill.Restricted, skill.Private} {
		d := testnet.Descriptor("localhost."+string(access), skill.API, access)
		d.Provider.URL, d.Endpoint.URL = origin, origin+"/call"
		save(t, dir, d)
	}
	signer := skillnode.Serve(t, append(flags, "--edition", "1.0", "--skills", dir)...)
	wantNoProblem(t, signer)
	wantMention(t, skillnode.Run(t, "verify", origin), "localhost.public/descriptor.json: verified", "localhost.restricted/descriptor.json: skipped")
	wantMention(t, skillnode.Run(t, "verify", origin, "--origin-token", signer.Run("token", "add", "auditor")),
		"localhost.restricted/descriptor.json: verified", "localhost.private/descriptor.json: verified")

	// Another node's entry leads to the signer, since the proof would look forged from anywhere else.
	peer := skillnode.Serve(t, "--peer", signer.Addr())
	testproc.AwaitAll(t, nodes{peer}, "localhost.public", "localhost.restricted")
	url := decode[ssp.Page](t, peer.Run("find", "--json", "--id", "localhost.public")).Skills[0].DescriptorURL
	if want := origin + "/skills/localhost.public/descriptor.json"; url != want {
		t.Fatalf("the descriptor_url is %s, want %s", url, want)
	}
	skillnode.Run(t, "verify", url)

	keys := writeFile(t, t.TempDir(), "fayid.json", download(t, signer.HTTP(), origin+"/.well-known/fayid", ""))
	relayed := peer.Run("get", "localhost.public")
	skillnode.Run(t, "verify", "--keys", keys, writeFile(t, t.TempDir(), "relayed.json", []byte(relayed)))
	altered := writeFile(t, t.TempDir(), "altered.json", []byte(strings.Replace(relayed, "/call", "/steal", 1)))
	result := skillnode.Try(t, "verify", "--json", "--keys", keys, altered)
	if verdict := decode[map[string]any](t, result.Stdout); result.Status != 1 || verdict["verified"] != false || verdict["reason"] != "INVALID_JWS_SIGNATURE" {
		t.Errorf("an altered descriptor: %+v", result)
	}
}

func TestMirrorOfAStaticSite(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	site := testkit.Nginx(t, fmt.Sprintf("root %q;", filepath.ToSlash(root)))
	list := func(descriptors ...*skill.Descriptor) {
		index := &skill.Index{Protocol: descriptors[0].Protocol, Provider: descriptors[0].Provider}
		for _, d := range descriptors {
			entry := d.Entry()
			entry.DescriptorURL = site + "/" + filepath.Base(save(t, root, d))
			index.Skills = append(index.Skills, entry)
		}
		content, err := skill.Encode(index)
		must(t, err)
		writeFile(t, root, ".well-known/skill-sharing", content)
	}
	edited := publicAPI("edited")
	list(edited, publicAPI("removed"))
	mirror := skillnode.Serve(t, "--mirror", site, "--ttl", "10s") // it polls four times in a TTL
	peer := skillnode.Serve(t, "--peer", mirror.Addr())
	testproc.AwaitAll(t, nodes{peer}, "edited", "removed")

	edited.Description = strings.ToUpper(edited.Description) // the same size, which nginx's ETag is made of
	list(edited, publicAPI("removed"))
	testkit.Eventually(t, shows(t, nodes{peer}, edited))

	list(edited)
	testproc.AwaitAll(t, nodes{peer}, "edited")
	found, err := peer.Client("").Find(t.Context(), node.Query{})
	must(t, err)
	if s := found.At(0); !s.Mirrored || s.DescriptorURL != site+"/edited.json" {
		t.Fatalf("want a mirrored link to the site, got %+v", s)
	}
	wantSameJSON(t, download(t, peer.HTTP(), found.At(0).DescriptorURL, ""), edited.JSON())
}
