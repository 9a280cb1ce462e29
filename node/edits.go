package node

import (
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/publisher"
)

func (n *Node) ownSkillsEdited(edit publisher.Edit) {
	n.running.review()
	n.logging.add(edit)
	n.copying.add(edit)
}

// An editQueue hands the publisher's edits to a function, in order. A nil one, as without a data folder, drops them.
type editQueue struct {
	queue *loop.Queue
	take  func(publisher.Edit)
}

func newEditQueue(g *loop.Group, take func(publisher.Edit)) *editQueue {
	return &editQueue{queue: loop.NewQueue(g), take: take}
}

func (q *editQueue) add(edit publisher.Edit) {
	if q != nil {
		q.queue.Add(func() { q.take(edit) })
	}
}

func (q *editQueue) wait() {
	if q != nil {
		q.queue.Wait()
	}
}
