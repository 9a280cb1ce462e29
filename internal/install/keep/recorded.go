package keep

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/skillnode/skillnode/internal/choice"
	"github.com/skillnode/skillnode/internal/install"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// maxReplicas is how many of a member's replicas are asked for one file.
const maxReplicas = 8

// recorded returns the version that a record names. Each file comes from whichever of the publisher's replicas has it.
func (n *Network) recorded(ctx context.Context, r *install.Record) (release, error) {
	listings, err := n.listingsOf(ctx, r)
	if err != nil {
		return release{}, err
	}
	if len(listings) > 1 {
		choice.LiveFirst(ctx, n.reader.Check, listings)
	}
	fetch := func(ctx context.Context, f skill.File) (_ []byte, failure error) {
		for _, s := range listings[:min(len(listings), maxReplicas)] {
			data, err := n.recordedFile(ctx, s, f)
			if err == nil {
				return data, nil
			}
			failure = cmp.Or(failure, err)
		}
		return nil, failure
	}
	return release{listed: listings[0], record: r, fetch: fetch}, nil
}

// recordedFile returns a recorded file from one listing. If it is of an earlier version, a failure names the way forward.
func (n *Network) recordedFile(ctx context.Context, s listing.Skill, f skill.File) ([]byte, error) {
	data, err := n.reader.FileWithHash(ctx, s, f.SHA256)
	if err == nil {
		return data, nil
	}
	if now, listErr := n.presentAt(ctx, s); listErr == nil && !slices.Contains(now.record.Files, f) {
		return nil, fmt.Errorf("the recorded version is not to be had: %w\n"+
			"to move to the present one, review it with `skillnode update --dry-run`, and run `skillnode update`", err)
	}
	return nil, err
}
