package dht_test

import (
	"io"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-msgio"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/internal/tree/codec"
)

// relay is a second implementation of the sync protocol, written from docs/reference/protocol.md
// alone. It checks nothing, and serves whatever a test gives it.
type relay struct {
	t    testing.TB
	host host.Host

	mu      sync.Mutex
	heads   map[peer.ID][]byte
	pages   map[tree.Hash][]byte
	fetches int
	// intercept, if set, may answer a request in the relay's place.
	intercept func(op int, s frames) (handled bool)
}

type frames struct {
	network.Stream
	in msgio.Reader
}

func framed(s network.Stream) frames { return frames{s, msgio.NewVarintReader(s)} }

func (f frames) write(frame []byte) error { return msgio.NewVarintWriter(f).WriteMsg(frame) }
func (f frames) send(message any) error   { return f.write(codec.Marshal(message)) }

func (f frames) receive(message any) error {
	frame, err := f.in.ReadMsg()
	if err != nil {
		return err
	}
	return codec.Unmarshal(frame, message)
}

func newRelay(t testing.TB, h host.Host) *relay {
	r := &relay{t: t, host: h, heads: map[peer.ID][]byte{}, pages: map[tree.Hash][]byte{}}
	h.SetStreamHandler(dht.SyncProtocol, func(s network.Stream) {
		defer s.Close()
		r.serve(framed(s))
	})
	return r
}

func (r *relay) change(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *relay) hold(t *tree.Tree) tree.Version {
	r.change(func() {
		r.heads[t.Head.Version.Publisher] = t.Head.Bytes
		for hash, page := range t.Pages {
			r.pages[hash] = page.Bytes
		}
	})
	return t.Head.Version
}

func (r *relay) serve(s frames) {
	var req struct {
		Op         int      `cbor:"1,keyasint"`
		Publishers [][]byte `cbor:"4,keyasint"`
	}
	var intercept func(int, frames) bool
	r.change(func() { intercept = r.intercept })
	if s.receive(&req) != nil || (intercept != nil && intercept(req.Op, s)) {
		return
	}
	switch req.Op {
	case 2: // compare: agree to anything
		_ = s.send(map[int]any{1: true, 4: time.Now().UnixMilli()})
	case 3:
		r.serveFetch(s, req.Publishers)
	default:
		_ = s.send(false)
	}
}

func (r *relay) serveFetch(s frames, publishers [][]byte) {
	var out [][]byte
	r.change(func() {
		r.fetches++
		for _, publisher := range publishers {
			out = append(out, r.heads[peer.ID(publisher)])
		}
	})
	for {
		for _, frame := range out {
			if s.write(frame) != nil {
				return
			}
		}
		var refs []struct {
			_    struct{} `cbor:",toarray"`
			Head int
			Hash tree.Hash
		}
		if s.receive(&refs) != nil {
			return
		}
		out = nil
		r.change(func() {
			for _, ref := range refs {
				out = append(out, r.pages[ref.Hash])
			}
		})
	}
}

func (r *relay) dial(to host.Host) frames {
	r.t.Helper()
	must(r.t, r.host.Connect(r.t.Context(), *host.InfoFromHost(to)))
	raw, err := r.host.NewStream(r.t.Context(), to.ID(), dht.SyncProtocol)
	must(r.t, err)
	return framed(raw)
}

func (r *relay) open(to host.Host, request map[int]any) frames {
	r.t.Helper()
	s := r.dial(to)
	must(r.t, s.send(request))
	return s
}

// link becomes a node's neighbour, and returns a function that announces versions to it.
func (r *relay) link(to host.Host) (announce func(...tree.Version)) {
	r.t.Helper()
	s := r.open(to, map[int]any{1: 1})
	var accepted bool
	if must(r.t, s.receive(&accepted)); !accepted {
		r.t.Fatal("the link was refused")
	}
	must(r.t, s.send(true))
	go func() { _, _ = io.Copy(io.Discard, s) }()
	return func(versions ...tree.Version) {
		for chunk := range slices.Chunk(versions, 512) {
			_ = s.send(onWire(chunk)) // the node may have hung up, rightly
		}
	}
}

func onWire(versions []tree.Version) (notices [][]any) {
	for _, v := range versions {
		notices = append(notices, []any{[]byte(v.Publisher), v.Sequence, v.Hash[:]})
	}
	return notices
}
