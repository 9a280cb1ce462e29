package mesh

import (
	"slices"
	"testing"

	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/internal/tree"
)

func TestALinkDoesNotEchoAHeadThatIsAnnouncedAfterItsPull(t *testing.T) {
	l := newLink(&wire.Stream{}, true)
	theirs, next := tree.Version{Publisher: "a", Sequence: 1}, tree.Version{Publisher: "a", Sequence: 2}
	l.hear(theirs, true)
	l.takeHeard()
	l.takeHeard() // a wake-up with nothing new

	l.announce(theirs, 0)
	if due, _ := l.dueNotices(); len(due) > 0 {
		t.Errorf("echoed %v", due)
	}
	l.announce(next, 0)
	if due, _ := l.dueNotices(); !slices.Equal(due, []tree.Version{next}) {
		t.Errorf("announced %v, want the next head", due)
	}
}
