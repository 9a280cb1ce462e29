//go:build bench && linux

package bench

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/install/guard"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// Each file has its own random text, so that no two share a hash.
func writeAgentSkills(t *testing.T, skills, files, fileSize int) string {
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
	return dir
}

func copying(t *testing.T, from string) time.Duration {
	to := t.TempDir()
	return timed(func() { must(t, exec.Command("cp", "-r", from, to).Run()) })
}

func TestAgentSkills(t *testing.T) {
	const skills, files, fileSize, watched = 1000, 10, 16 << 10, time.Minute
	const total = float64(skills*files*fileSize) / (1 << 20)
	dir := writeAgentSkills(t, skills, files, fileSize)

	baseline := skillnode.Serve(t)
	var publisher, peer *testproc.Node
	published := timed(func() { publisher = awaitTotal(t, skillnode.Serve(t, "--follow", dir), skills) })
	listed := timed(func() { peer = awaitTotal(t, skillnode.Serve(t, "--peer", publisher.Addr()), skills) })
	without, onPublisher, onPeer := resident(t, baseline), resident(t, publisher), resident(t, peer)
	copied := copying(t, dir)
	report(published < 2*copied, "published within twice cp -r",
		"%d skills of %d files, %.0f MiB: published in %s, listed on a new peer in %s; cp -r: %s",
		skills, files, total, ms(published), ms(listed), ms(copied))
	report(max(onPublisher.now, onPeer.now)-without.now < total/2, "more by under half of the files' size",
		"resident on the publisher: %v; on the peer: %v; with no skills: %v", onPublisher, onPeer, without)

	var installs, copies []time.Duration
	for i := range 9 {
		name, to := fmt.Sprint("task-", i*100), t.TempDir()
		installs = append(installs, timed(func() { peer.Run("install", "skills."+name+"-v1", "--to", to) }))
		copies = append(copies, copying(t, filepath.Join(dir, name)))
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

// The runs of sync and of its baseline alternate, so that both meet the same load.
func TestAgentSkillsSync(t *testing.T) {
	const skills, files, fileSize, runs = 100, 10, 16 << 10, 9
	dir, to := writeAgentSkills(t, skills, files, fileSize), t.TempDir()
	publisher := awaitTotal(t, skillnode.Serve(t, "--follow", dir), skills)
	peer := awaitTotal(t, skillnode.Serve(t, "--peer", publisher.Addr()), skills)
	peer.Run("install", "--all", "--to", to)

	var right, hashing, fromNothing, copies []time.Duration
	for range runs {
		right = append(right, timed(func() { peer.Run("sync", "--to", to) }))
		hashing = append(hashing, timed(func() { must(t, exec.Command("find", dir, "-type", "f", "-exec", "sha256sum", "{}", "+").Run()) }))

		clone := t.TempDir()
		must(t, os.CopyFS(filepath.Join(clone, guard.RecordsFolder), os.DirFS(filepath.Join(to, guard.RecordsFolder))))
		must(t, os.RemoveAll(filepath.Join(clone, guard.LocalFolder)))
		fromNothing = append(fromNothing, timed(func() { peer.Run("sync", "--to", clone) }))
		copies = append(copies, copying(t, dir))
		if !maps.Equal(testkit.ReadTree(t, clone), testkit.ReadTree(t, to)) {
			t.Fatal("the clone differs")
		}
	}
	report(median(right) < 2*median(hashing), "under twice the hashing",
		"sync of %d skills that are right: %s, at best %s; sha256sum: %s, at best %s",
		skills, ms(median(right)), ms(slices.Min(right)), ms(median(hashing)), ms(slices.Min(hashing)))
	report(median(fromNothing) < 5*median(copies), "under 5 times cp -r",
		"sync of them from nothing, on a peer that holds the files: %s, at best %s; cp -r: %s, at best %s",
		ms(median(fromNothing)), ms(slices.Min(fromNothing)), ms(median(copies)), ms(slices.Min(copies)))
}

func skillOf(publisher *testproc.Node, id string) node.Skill {
	return node.Skill{Entry: skill.Entry{ID: id}, Publisher: node.Publisher{PeerID: publisher.PeerID}, Native: skill.AgentSkills}
}
