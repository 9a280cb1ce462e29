//go:build bench && linux

package bench

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

var lightCrowdSize = flag.Int("light-crowd", 2000, "how many light publishers TestLightCrowd has; there is a full node for each 20")

// addLight adds light publishers of one skill, 25 a second, and returns the most connections that a full node had meanwhile.
func addLight(t *testing.T, mock *testnet.Mock, full []*testnet.Machine, count int) (light []*testnet.Machine, peak int) {
	for i := range count {
		m := mock.Add(node.Config{Light: true}, full[rand.N(len(full))])
		testnet.Publish(t, m.Node, descriptor(len(full)+i))
		light = append(light, m)
		if i%25 == 24 {
			time.Sleep(time.Second)
			for _, m := range full {
				peak = max(peak, len(m.Host.Network().Conns()))
			}
		}
	}
	time.Sleep(time.Minute)
	return light, peak
}

func TestLightCrowd(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock, _ := meteredMock(t)
		full := grow(t, mock, nil, *lightCrowdSize/20)
		light, peak := addLight(t, mock, full, *lightCrowdSize)
		report(peak <= 512, "within the 512 that a node accepts", "while %d light publishers join %d full nodes: at most %d connections at one", len(light), len(full), peak)
		checkFromLight(t, light, "with every full node running")

		full = crash(full, len(full)/3)
		time.Sleep(30 * time.Second)
		for i, m := range light[:len(light)/20] {
			testnet.Publish(t, m.Node, descriptor(2**lightCrowdSize+i))
		}
		time.Sleep(time.Second)
		checkFromLight(t, light, fmt.Sprintf("with %d full nodes left, a second after a twentieth of the publishers added a skill", len(full)))
	})
}

// checkFromLight counts the skills of light publishers that one of them does not find.
func checkFromLight(t *testing.T, light []*testnet.Machine, when string) {
	asker, has, complete := light[rand.N(len(light))], map[string]int{}, true
	for q, more := (node.Query{Type: skill.API, Limit: node.MaxLightPage}), true; more; more = q.Cursor != "" {
		found, err := asker.FindContext(t.Context(), q)
		must(t, err)
		for s := range found.All() {
			has[s.Publisher.PeerID]++
		}
		q.Cursor, complete = found.NextCursor, complete && found.Complete
	}
	var want, missing int
	for _, m := range light {
		own := m.Status(false).Skills.Own
		want, missing = want+own, missing+own-has[m.ID()]
	}
	report(missing == 0 && complete, "none missing", "%s: a light node misses %d of %d skills; complete: %v", when, missing, want, complete)
}

// TestIdleLightCrowd has more full nodes than a lookup finds, so that those nearest the key stand out if they do.
func TestIdleLightCrowd(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock, ms := meteredMock(t)
		full := grow(t, mock, nil, 30)
		light, _ := addLight(t, mock, full, 150)
		ms.reportIdle(map[string][]*testnet.Machine{"full": full, "light": light})
	})
}
