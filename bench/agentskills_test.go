//go:build bench && linux

package bench

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// Each file has its own random text, so that no two share a hash.
func TestAgentSkills(t *testing.T) {
	const skills, files, fileSize, watched = 1000, 10, 16 << 10, time.Minute
	const total = float64(skills*files*fileSize) / (1 << 20)
	dir := t.TempDir()
	text := func(start string) string {
		random := make([]byte, fileSize)
		rand.Read(random)
		return (start + base64.StdEncoding.EncodeToString(random))[:fileSize]
	}
	for i := range skills {
		tree := testkit.Tree{"SKILL.md": text(fmt.Sprintf("---\nname: task-%d\ndescription: Does task %[1]d. Use when asked for it.\n---\n", i)), "scripts/run": text("#!")}
		for j := len(tree); j < files; j++ {
			tree[fmt.Sprintf("references/%d.md", j)] = text("")
		}
		tree.Write(t, filepath.Join(dir, fmt.Sprint("task-", i)))
	}
	copying := func(from string) time.Duration {
		to := t.TempDir()
		return timed(func() { must(t, exec.Command("cp", "-r", from, to).Run()) })
	}

	baseline := skillnode.Serve(t)
	var publisher, peer *testproc.Node
	published := timed(func() { publisher = awaitTotal(t, skillnode.Serve(t, "--follow", dir), skills) })
	listed := timed(func() { peer = awaitTotal(t, skillnode.Serve(t, "--peer", publisher.Addr()), skills) })
	without, onPublisher, onPeer := resident(t, baseline), resident(t, publisher), resident(t, peer)
	fmt.Printf("    %d skills of %d files, %.0f MiB: published in %s, listed on a new peer in %s; cp -r: %s\n", skills, files, total, ms(published), ms(listed), ms(copying(dir)))
	report(max(onPublisher.now, onPeer.now)-without.now < total/2, "more by under half of the files' size",
		"resident on the publisher: %v; on the peer: %v; with no skills: %v", onPublisher, onPeer, without)

	var installs, copies []time.Duration
	for i := range 9 {
		name, to := fmt.Sprint("task-", i*100), t.TempDir()
		installs = append(installs, timed(func() { peer.Run("install", "skills."+name+"-v1", "--to", to) }))
		copies = append(copies, copying(filepath.Join(dir, name)))
		if !maps.Equal(testkit.ReadTree(t, filepath.Join(to, name)), testkit.ReadTree(t, filepath.Join(dir, name))) {
			t.Fatalf("%s differs from its source", name)
		}
	}
	fmt.Printf("    install of one on the peer: %s; cp -r: %s\n", ms(median(installs)), ms(median(copies)))

	edited := timed(func() {
		testkit.Tree{"task-0/scripts/run": "#!edited"}.Write(t, dir)
		testkit.Eventually(t, func() error {
			if got, err := peer.Client("").File(t.Context(), skillOf(publisher, "skills.task-0-v1"), "scripts/run"); string(got) != "#!edited" {
				return fmt.Errorf("the peer has %.20q: %w", got, err)
			}
			return nil
		})
	})
	report(edited < 2*time.Second, "within 2 s", "an edited file is on the peer after %s", ms(edited))

	idle, busy := cpuTicks(t, baseline), cpuTicks(t, publisher)
	time.Sleep(watched)
	fmt.Printf("    CPU of the idle publisher: %.1f%% of a core; with no skills: %.1f%%\n",
		float64(cpuTicks(t, publisher)-busy)/watched.Seconds(), float64(cpuTicks(t, baseline)-idle)/watched.Seconds())
}

func skillOf(publisher *testproc.Node, id string) node.Skill {
	return node.Skill{Entry: skill.Entry{ID: id}, Publisher: node.Publisher{PeerID: publisher.PeerID}, Native: skill.AgentSkills}
}
