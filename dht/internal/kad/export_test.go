package kad

import (
	"context"

	"github.com/libp2p/go-libp2p/core/peer"
)

// Providers asks one peer for its provider records of key.
func (r *Router) Providers(ctx context.Context, from peer.ID, key string) ([]*peer.AddrInfo, error) {
	providers, _, err := r.messenger.GetProviders(ctx, from, []byte(key))
	return providers, err
}
