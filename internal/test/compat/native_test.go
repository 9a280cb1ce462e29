package compat

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/skill"
)

func publishNative(t *testing.T, n *testproc.Node, d *skill.Descriptor, native []byte) {
	t.Helper()
	dir := t.TempDir()
	text, err := skill.EncodeNativeFile(d.Entry(), native)
	must(t, err)
	writeFile(t, dir, "skill.native", text)
	n.Run("publish", writeFile(t, dir, "skill.json", d.JSON()))
}

func testNativesPassThrough(t *testing.T, old testproc.Program) {
	data := filepath.Join(t.TempDir(), "data")
	publisher := current.Serve(t, "--share-with", old.Run(t, "id", "--data", data))
	command, fromPackage, shared := public("command"), public("package"), private("shared")
	command.Endpoint.URL, fromPackage.Endpoint.URL = "stdio:memory", "pkg:npm/%40example/memory@1.0.0"
	// Together with its native description, this is more than one frame of a share may hold.
	large := strings.Repeat("x", 900<<10)
	shared.Output.Description = large
	publishNative(t, publisher, command, testnet.Native("command"))
	publishNative(t, publisher, fromPackage, testnet.Native("package"))
	publishNative(t, publisher, shared, testnet.Native(large))

	relay := old.Serve(t, "--data", data, "--peer", publisher.Addr())
	awaitListed(t, relay, "command", "package", "shared")
	for _, d := range []*skill.Descriptor{command, fromPackage, shared} {
		must(t, serves(relay, d))
	}

	publisher.Stop()
	reader := current.Serve(t, "--peer", relay.Addr())
	awaitListed(t, reader, "command", "package")
	must(t, serves(reader, command))
	if found := reader.Run("find", "--id", "command"); !strings.Contains(found, "its host only") {
		t.Errorf("the relay lost the record's new keys:\n%s", found)
	}
	publisher.Again()
	testkit.Eventually(t, func() error {
		if got := reader.Try("get", "command", "--native", "--json"); got.Stdout != string(testnet.Native("command"))+"\n" {
			return fmt.Errorf("got %+v", got)
		}
		return nil
	})
}

func testNativeAfterDowngrade(t *testing.T, old testproc.Program) {
	n := current.Serve(t)
	publishNative(t, n, public("kept"), testnet.Native("kept"))
	publishNative(t, n, private("replaced"), testnet.Native("secret"))
	n.Stop()

	n = old.Serve(t, "--data", n.Data)
	must(t, serves(n, public("kept")))
	publish(t, n, public("replaced"))
	n.Stop()

	n = current.Serve(t, "--data", n.Data)
	n.Run("get", "kept", "--native")
	if got := n.Try("get", "replaced", "--native"); !strings.Contains(got.Stderr, "has no native description") {
		t.Errorf("got %+v", got)
	}
}
