//go:build bench && linux

package bench

import (
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// TestRejectedSkills times a private publish on a node at its limit, with and without skills that wait for room.
func TestRejectedSkills(t *testing.T) {
	publishTime := func(skills int) time.Duration {
		n := testnet.Start(t, node.Config{SkillsDir: skillsFolder(t, descriptors(0, skills))})
		defer testnet.Close(t, n)
		var times []time.Duration
		for _, id := range testnet.IDs("private", 201) {
			d := testnet.Descriptor(id, skill.API, skill.Private)
			times = append(times, timed(func() { testnet.Publish(t, n, d) }))
		}
		return median(times)
	}
	full, over := publishTime(tree.MaxSkills), publishTime(tree.MaxSkills+10_000)
	report(over <= 2*full, "no dependence on them", "a private publish with 10,000 skills over the limit: %v; with none over: %v", over, full)
}
