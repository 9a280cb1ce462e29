package node

import (
	"errors"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/publisher"
	"github.com/skillnode/skillnode/internal/team"
	"github.com/skillnode/skillnode/store"
)

// Errors from Start, besides a *ConfigError, which may wrap them.
var (
	// ErrInUse means that another node is running on the data folder.
	ErrInUse = store.ErrInUse
	// ErrDamaged means that node.db or the identity cannot be trusted. The file is left as it is.
	ErrDamaged = store.ErrDamaged
)

// Errors from asking.
var (
	// ErrBadQuery wraps what is wrong with a Query.
	ErrBadQuery = catalog.ErrBadQuery
	// ErrNotFound means that there is no such skill or token, or none that the caller may see.
	ErrNotFound = publisher.ErrNotFound
	// ErrLight is wrapped in a message that says what only a full node can do.
	ErrLight = errors.New("a light node does not hold the network")
	// ErrLink means that the network does not carry a skill's descriptor; it is at its DescriptorURL.
	ErrLink = errors.New("the network does not carry the descriptor")
	// ErrNoNative means that a skill has no native description.
	ErrNoNative = errors.New("has no native description")
	// ErrNoFile means that a skill has no file with that path.
	ErrNoFile = errors.New("has no such file")
	// ErrFileChanged means that one of the node's own files is no longer as its source listed it.
	ErrFileChanged = errors.New("has changed since it was listed, or cannot be read; try again shortly")
	// ErrWithheld means that the publisher of a restricted or private skill does not give this node its files.
	ErrWithheld = dht.ErrWithheld
	// ErrUnreachable means that no peer that could have answered was reached.
	ErrUnreachable = dht.ErrUnreachable
	// ErrBadDescriptor means that a publisher signed a descriptor, or a native description, that is invalid or contradicts its entry.
	ErrBadDescriptor = errors.New("the publisher's descriptor is not valid")
)

// Errors of teams.
var (
	// ErrNoTeam means that the node is in none.
	ErrNoTeam = team.ErrNoTeam
	// ErrCannotInvite means that the node is not set up to have a team, or that an invitation cannot work.
	ErrCannotInvite = errors.New("cannot invite")
	// ErrNotFounder means that only the node that founded the team may do that, and ErrFounder that it may not.
	ErrNotFounder = team.ErrNotFounder
	ErrFounder    = team.ErrFounder
	// ErrLeft means that the node has left its team, and must be started again first.
	ErrLeft = team.ErrLeft
	// ErrBadName means that a name of a member or a group is malformed, or taken.
	ErrBadName = team.ErrBadName
	// ErrNoMember means that no member has that name, but perhaps one that was removed.
	ErrNoMember = team.ErrNoMember

	// Start wraps these in a *ConfigError, for a ticket that does not count.
	ErrTicketUsed     = team.ErrUsed
	ErrTicketExpired  = team.ErrExpired
	ErrTicketRemoved  = team.ErrRemoved
	ErrTicketCutShort = team.ErrCutShort
	ErrOtherTeam      = team.ErrOtherTeam
)

// Errors from changing. An invalid document is a *skill.ValidationError.
var (
	// ErrConflict means that a file or another source owns the id.
	ErrConflict = publisher.ErrNotOurs
	// ErrUnpublishable means that a valid document cannot be published as the node is set up.
	ErrUnpublishable = publisher.ErrUnpublishable
	// ErrLimit means that the node would be past a limit on one publisher.
	ErrLimit = publisher.ErrLimit
	// ErrDiskFull means that the change could not be stored, and so was not made.
	ErrDiskFull = store.ErrDiskFull
	// ErrTokenExists means that a token has that name already.
	ErrTokenExists = errors.New("a token of that name exists")
	// ErrBadToken means that a token's name or prefix is not acceptable.
	ErrBadToken = errors.New("cannot make that token")
	// ErrClosed means that the node has been closed.
	ErrClosed = catalog.ErrClosed
)
