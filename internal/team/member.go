package team

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
)

const (
	maxNameSize = 64
	maxGroups   = 16
)

// Why a peer is no member.
var (
	ErrStranger = errors.New("it is not in this team")
	ErrNoProof  = errors.New("it showed no proof in time")
	ErrRemoved  = errors.New("the member was removed")
	ErrExpired  = errors.New("the ticket has expired")
	ErrUsed     = errors.New("the ticket is for one host, and another has used it")
	ErrUnbound  = errors.New("the ticket is for one host, and the node that issued it could not be reached to accept this one")
)

// ErrBadName means that a name cannot be a member's or a group's.
var ErrBadName = errors.New("cannot use that name")

// State is how a member stands.
type State string

// The states.
const (
	Invited State = "invited" // its ticket is for one host, and is not used yet
	Active  State = "active"
	Expired State = "expired"
	Removed State = "removed"
)

// Member is what a roster says of one invitation.
type Member struct {
	Key       Key
	Name      string
	Groups    []string // shared; do not modify
	Reusable  bool
	Founder   bool
	State     State
	Peer      peer.ID   // the host that used a ticket for one
	ExpiresAt time.Time // zero if it does not, or no longer can
}

// IsCalled reports whether name is the member's, or that of one of its groups.
func (m Member) IsCalled(name string) bool {
	matches := func(own string) bool { return strings.EqualFold(own, name) }
	return name != "" && (matches(m.Name) || slices.ContainsFunc(m.Groups, matches))
}

// IsAmong reports whether a list has the member, one of its groups, or the id of its host.
func (m Member) IsAmong(host peer.ID, list []string) bool {
	return slices.ContainsFunc(list, m.IsCalled) || len(list) > 0 && slices.Contains(list, host.String())
}

func (m Member) isLive() bool { return m.State == Invited || m.State == Active }

var (
	namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]*$`)
	notInName   = regexp.MustCompile(`[^A-Za-z0-9._@-]+`)
)

// peerIDStart begins the id of every Ed25519 key. No name does, so a mistyped id is not taken for one.
const peerIDStart = "12D3KooW"

// CheckName says why a member or a group cannot have that name.
func CheckName(name string) error {
	if len(name) > maxNameSize || !namePattern.MatchString(name) {
		return fmt.Errorf("%w: %.80q is not 1 to %d letters, digits and . _ @ -", ErrBadName, name, maxNameSize)
	}
	if _, err := peer.Decode(name); err == nil || strings.HasPrefix(name, peerIDStart) {
		return fmt.Errorf("%w: %q looks like a peer id", ErrBadName, name)
	}
	return nil
}

// IsNameOrID reports whether text has the form of a member's or a group's name, or of a peer id.
func IsNameOrID(text string) bool { return namePattern.MatchString(text) }

// NameFrom returns the nearest name to some text, such as a host's name.
func NameFrom(text string) string {
	name := strings.Trim(notInName.ReplaceAllString(text, "-"), "._@-")
	name = name[:min(len(name), maxNameSize)]
	if CheckName(name) != nil {
		return "founder"
	}
	return name
}
