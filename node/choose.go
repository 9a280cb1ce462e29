package node

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/skillnode/skillnode/internal/trust/origin"
)

// AmbiguousError means that several publishers have an id, and nothing says which is meant.
type AmbiguousError struct {
	ID         string
	Publishers []Publisher
}

func (e *AmbiguousError) Error() string {
	return fmt.Sprintf("%d publishers have the id %q; name one", len(e.Publishers), e.ID)
}

// Choose picks among the publishers of one id: the only one, or else one whose
// verified domain owns that reverse-domain id. Failing those it returns an
// *AmbiguousError, or with anyone set, one of the most recently renewed at random.
func Choose(id string, publishers []Publisher, anyone bool) (Publisher, error) {
	owners := slices.DeleteFunc(slices.Clone(publishers), func(p Publisher) bool {
		return p.VerifiedOrigin == "" || !origin.Owns(p.VerifiedOrigin, id)
	})
	switch {
	case len(publishers) == 0:
		return Publisher{}, fmt.Errorf("%w: no skill has the id %q", ErrNotFound, id)
	case len(owners) > 0:
		return recentlyRenewed(owners), nil
	case len(publishers) == 1 || anyone:
		return recentlyRenewed(publishers), nil
	}
	return Publisher{}, &AmbiguousError{id, publishers}
}

// recentlyRenewed leaves out those that have missed a renewal, and spreads the load over the rest.
func recentlyRenewed(publishers []Publisher) Publisher {
	latest := slices.MaxFunc(publishers, func(a, b Publisher) int { return a.RenewedAt.Compare(b.RenewedAt) })
	fresh := slices.DeleteFunc(slices.Clone(publishers), func(p Publisher) bool {
		return latest.RenewedAt.Sub(p.RenewedAt) > max(0, p.ExpiresAt.Sub(p.RenewedAt)/3)
	})
	return fresh[rand.N(len(fresh))]
}
