package node

import (
	"fmt"
	"time"

	"github.com/skillnode/skillnode/internal/publisher"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// Publish validates and stores a copy of each descriptor, and of each index's
// entries as links, replacing skills with the same ids. It publishes all or
// none, and returns once they are durable and listed on this node.
func (n *Node) Publish(docs ...skill.Document) error { return n.PublishFor(0, docs...) }

// PublishFor is Publish with a lease: the node withdraws the skills unless they
// are published again in time. A lease of zero never ends.
func (n *Node) PublishFor(lease time.Duration, docs ...skill.Document) error {
	return n.publish(lease, docs, nil, "")
}

// PublishNative is PublishFor for one descriptor and the JSON of its native description.
// Publishing the id again without one removes it.
func (n *Node) PublishNative(lease time.Duration, d *skill.Descriptor, native []byte) error {
	return inside{n}.Publish(d, append([]byte{}, native...), lease, "") // nil would be none, and not an error
}

func (in inside) Publish(doc skill.Document, native []byte, lease time.Duration, token string) (err error) {
	if native != nil {
		if _, native, err = skill.ParseNative(native); err != nil {
			return err
		}
	}
	return in.node.publish(lease, []skill.Document{doc}, native, token)
}

func (n *Node) publish(lease time.Duration, docs []skill.Document, native []byte, token string) error {
	switch {
	case lease < 0:
		return fmt.Errorf("%w: a lease cannot be negative", ErrUnpublishable)
	case n.cfg.Client:
		return fmt.Errorf("%w: the node is only a client", ErrUnpublishable)
	}
	var skills []*source.Skill
	for _, doc := range docs {
		// The caller may have built or edited the document since it was last checked.
		text, err := skill.Encode(doc)
		if err != nil {
			return err
		}
		parsed, err := source.Parse(text)
		if err != nil {
			return err
		}
		skills = append(skills, parsed...)
	}
	var end time.Time
	if lease > 0 {
		end = n.cfg.Now().Add(lease)
	}
	for _, s := range skills {
		s.Native, s.LeaseEnd = native, end
	}
	defer n.logging.wait()
	return n.change(func() error { return n.own.Publish(skills, token) })
}

// Withdraw removes skills that Publish stored, all or none, and returns once that is durable.
// An id that a file owns is ErrConflict. Given only such ids, it also removes the stored copies that the files hide.
func (n *Node) Withdraw(ids ...string) error { return n.withdraw(ids, "") }

func (in inside) Withdraw(id, token string) error { return in.node.withdraw([]string{id}, token) }

func (n *Node) withdraw(ids []string, token string) error {
	defer n.logging.wait()
	return n.change(func() error { return n.own.Withdraw(ids, token) })
}

// DescriptorPath returns where, under a bridge's URL, a node serves its own descriptor.
func DescriptorPath(id string) string { return publisher.DescriptorPath(id) }
