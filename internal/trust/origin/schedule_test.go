package origin

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

func TestAMarkOutlastsAFloodOfDomainsThatHang(t *testing.T) {
	testkit.Slow(t)
	withVerified(t, func(t *testing.T, n *node, w *web) {
		for i := range 20_000 {
			origin := fmt.Sprintf("https://d%d.test", i)
			w.set(origin, hang)
			n.claim(fmt.Sprint(i), origin)
		}
		n.after(grace + time.Minute)
		if got := n.Verified("a", home+"/bridge"); got != home {
			t.Errorf("the verified origin is %q, want %q", got, home)
		}
	})
}

func TestAClaimThatReturnsAtOnceIsReported(t *testing.T) {
	withVerified(t, func(t *testing.T, n *node, _ *web) {
		n.Drop("a")
		n.claim("a", home+"/bridge")
		synctest.Wait()
		last := "nothing"
		for len(n.reports) > 0 { // the loss may have been reported first
			last = <-n.reports
		}
		if last != "a="+home {
			t.Errorf("the last report is %q, want the origin", last)
		}
	})
}
