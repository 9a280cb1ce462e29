package node

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/team"
)

var errNoPeerID = errors.New("not a peer id, which starts with 12D3KooW; `skillnode id` prints a node's")

// A peerList names hosts by their ids, and in a team also members and groups.
type peerList struct {
	ids   []peer.ID
	isID  map[peer.ID]bool
	names []string
}

func parsePeerList(texts []string) (peerList, error) {
	list := peerList{isID: map[peer.ID]bool{}}
	for _, text := range texts {
		name := strings.TrimSpace(text)
		switch id, err := peer.Decode(name); {
		case err == nil:
			list.ids = append(list.ids, id)
			list.isID[id] = true
		case team.CheckName(name) == nil:
			list.names = append(list.names, name)
		default:
			return list, fmt.Errorf("%q: %w", text, errNoPeerID)
		}
	}
	return list, nil
}

func (l peerList) isEmpty() bool { return len(l.ids)+len(l.names) == 0 }

func (l peerList) has(id peer.ID, m team.Member) bool {
	return l.isID[id] || slices.ContainsFunc(l.names, m.IsCalled)
}

// onlyIDs returns the ids, or none if the list has names too, since a host that it means may then have any id.
func (l peerList) onlyIDs() []peer.ID {
	if len(l.names) > 0 {
		return nil
	}
	return l.ids
}

func (l peerList) texts() []string { return append(idTexts(l.ids), l.names...) }

// refuseNames is for a node that is in no team.
func (l peerList) refuseNames() error {
	if len(l.names) == 0 {
		return nil
	}
	return fmt.Errorf("%q: %w. Only in a team can it be a name", l.names[0], errNoPeerID)
}

// refuseOverlap is for lists that contradict each other.
func (l peerList) refuseOverlap(other peerList) error {
	others := other.texts()
	for _, text := range l.texts() {
		if slices.Contains(others, text) {
			return fmt.Errorf("%q: the publisher is both allowed and blocked", text)
		}
	}
	return nil
}
