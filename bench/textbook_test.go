//go:build bench && linux

package bench

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	kad "github.com/libp2p/go-libp2p-kad-dht"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-msgio"
	"golang.org/x/sync/errgroup"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/internal/tree/codec"
	"github.com/skillnode/skillnode/skill"
)

// textbookQuery is the baseline: look up the key, dial every provider, fetch its entries and verify them.
// Starting its host and joining the DHT are not timed.
func textbookQuery(t *testing.T, entry string) (took time.Duration, skills int) {
	h, err := dht.NewHost(dht.HostConfig{Key: testnet.NewAuthor(t).Key})
	must(t, err)
	defer h.Close()
	client, err := kad.New(h, kad.Mode(kad.ModeClient), kad.ProtocolPrefix("/skillnode"), kad.DisableAutoRefresh())
	must(t, err)
	defer client.Close()
	seed, err := peer.AddrInfoFromString(entry)
	must(t, err)
	must(t, h.Connect(t.Context(), *seed))
	testkit.Eventually(t, func() error {
		if client.RoutingTable().Size() == 0 {
			return fmt.Errorf("not joined to %s", seed.ID)
		}
		return nil
	})

	var found atomic.Int64
	var fetches errgroup.Group
	fetches.SetLimit(32)
	took = timed(func() {
		seen := map[peer.ID]bool{}
		for provider := range client.FindProvidersAsync(t.Context(), dht.TypeKey(skill.API), 0) {
			if !seen[provider.ID] {
				seen[provider.ID] = true
				fetches.Go(func() error {
					count, err := fetchFromPublisher(t.Context(), h, provider)
					found.Add(int64(count))
					return err
				})
			}
		}
		must(t, fetches.Wait())
	})
	return took, int(found.Load())
}

func fetchFromPublisher(ctx context.Context, h host.Host, publisher peer.AddrInfo) (skills int, err error) {
	if err := h.Connect(ctx, publisher); err != nil {
		return 0, err
	}
	s, err := h.NewStream(ctx, publisher.ID, dht.SyncProtocol)
	if err != nil {
		return 0, err
	}
	defer s.Close()
	in, out := msgio.NewVarintReader(s), msgio.NewVarintWriter(s)
	ask := func(message any) ([]byte, error) {
		if err := out.WriteMsg(codec.Marshal(message)); err != nil {
			return nil, err
		}
		return in.ReadMsg()
	}
	frame, err := ask(map[int]any{1: 3, 4: [][]byte{[]byte(publisher.ID)}})
	if err != nil {
		return 0, err
	}
	head, err := tree.DecodeHead(frame)
	if err != nil {
		return 0, err
	}
	for _, hash := range head.Pages[skill.API] {
		if frame, err = ask([][]any{{0, hash}}); err != nil {
			return 0, err
		}
		page, err := tree.DecodePage(frame)
		if err != nil || page.Hash != hash {
			return 0, fmt.Errorf("bad page: %w", err)
		}
		skills += len(page.Records)
	}
	return skills, nil
}
