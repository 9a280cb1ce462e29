package keep

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/skillnode/skillnode/internal/install"
)

// State is how an installed skill stands to its record and its publisher.
type State string

// The states. What is wrong with the folder comes before what the publisher has.
const (
	Current   State = "current"
	Outdated  State = "outdated" // the publisher has other files, or the record has
	Edited    State = "edited"
	Missing   State = "missing"
	Withdrawn State = "withdrawn"
	Unknown   State = "unknown"
)

// A Status describes an installed skill. Its text is not safe to print raw.
type Status struct {
	Name      string    `json:"name"`
	ID        string    `json:"id"`
	Version   string    `json:"version"` // empty if neither the record nor the publisher says
	Publisher Publisher `json:"publisher"`
	State     State     `json:"state"`
	// Err is why the state is Unknown.
	Err error `json:"-"`
}

// Publisher is the recorded one. Name is empty if it is no member, and does not list the skill.
type Publisher struct {
	PeerID string `json:"peer_id"`
	Name   string `json:"name"`
	Member string `json:"member,omitzero"`
}

// Survey returns the status of each entry.
func (k Keeper) Survey(ctx context.Context, entries []install.Entry) []Status {
	return each(entries, func(e install.Entry) Status {
		if e.Err != nil {
			return Status{Name: e.Name, State: Unknown, Err: e.Err}
		}
		r := e.Record
		now, err := k.Network.latest(ctx, r)
		publisher := Publisher{PeerID: r.Publisher, Name: cmp.Or(r.Member, now.listed.Publisher.Name), Member: r.Member}
		status := Status{Name: e.Name, ID: r.ID, Version: r.Version, Publisher: publisher}
		same := err == nil && slices.Equal(now.record.Files, r.Files)
		if same {
			status.Version = cmp.Or(r.Version, now.record.Version)
		}
		switch {
		case e.Condition == install.Missing:
			status.State = Missing
		case e.Condition == install.Edited:
			status.State = Edited
		case errors.Is(err, ErrWithdrawn):
			status.State = Withdrawn
		case e.Condition == install.Stale, err == nil && !same:
			status.State = Outdated
		case err != nil:
			status.State, status.Err = Unknown, err
		default:
			status.State = Current
		}
		return status
	})
}
