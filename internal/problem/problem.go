// Package problem describes what an operator should know is wrong with a node.
package problem

import "fmt"

// Kind is a stable name for a class of problems, for programs to branch on.
type Kind string

// Why a peer cannot be joined.
const (
	Refused         Kind = "refused"
	TimedOut        Kind = "timed_out"
	WrongPeerID     Kind = "wrong_peer_id"
	WrongNetworkKey Kind = "wrong_network_key"
	Unreachable     Kind = "unreachable"
)

// Why answers may lack something.
const (
	NotJoined    Kind = "not_joined"
	ClockSkew    Kind = "clock_skew"
	CacheFull    Kind = "cache_full"
	MissingPages Kind = "missing_pages"
	BadPublisher Kind = "bad_publisher"
	BadPeer      Kind = "bad_peer"
)

// What is wrong with the node's own skills and state.
const (
	File              Kind = "file"
	Skill             Kind = "skill"
	Unsigned          Kind = "unsigned"
	Mirror            Kind = "mirror"
	Share             Kind = "share"
	Storage           Kind = "storage"
	DuplicateIdentity Kind = "duplicate_identity"
)

// Problem is one thing that is wrong. Its text may quote peers and files, so it is not safe to print raw.
type Problem struct {
	Kind    Kind   `json:"kind"`
	Subject string `json:"subject,omitempty"` // a file, skill id, peer id or URL
	Message string `json:"message"`
}

// New formats a problem.
func New(kind Kind, subject, format string, args ...any) Problem {
	return Problem{kind, subject, fmt.Sprintf(format, args...)}
}
