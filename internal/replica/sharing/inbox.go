package sharing

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
)

// Any peer may share with this node, so all of them together get no more than
// one publisher may have, and each a place among maxSharers.
const maxSharers = 128

var errOver = errors.New("the share is over")

// A Judge says which member a peer is, and whether to take its skills.
type Judge func(peer.ID) (member string, wanted bool)

// Inbox holds what peers share. It is safe for concurrent use.
type Inbox struct {
	report func(catalog.Change)
	judge  Judge
	now    func() time.Time

	mu     sync.Mutex
	shares map[peer.ID]*share
	size   tree.Size
}

// NewInbox returns an empty inbox that reports each change, in order. report must not call back.
func NewInbox(report func(catalog.Change), judge Judge, now func() time.Time) *Inbox {
	return &Inbox{report: report, judge: judge, now: now, shares: map[peer.ID]*share{}}
}

type share struct {
	inbox     *Inbox
	from      peer.ID
	member    string
	hangUp    func()
	publisher listing.Publisher
	skills    map[string]tree.Skill // nil once the share is over
	size      tree.Size
}

// Open starts a publisher's share, in place of any from before it restarted. It returns nil if it is not wanted, or there is no room.
func (in *Inbox) Open(from peer.ID, hangUp func()) dht.Share {
	in.mu.Lock()
	defer in.mu.Unlock()
	member, wanted := in.judge(from)
	if !wanted {
		return nil
	}
	if old := in.shares[from]; old != nil {
		old.end()
	}
	for _, other := range in.shares {
		if len(in.shares) == maxSharers && len(other.skills) == 0 {
			other.end()
		}
	}
	if len(in.shares) == maxSharers {
		return nil
	}
	in.shares[from] = &share{inbox: in, from: from, member: member, hangUp: hangUp, skills: map[string]tree.Skill{}}
	return in.shares[from]
}

// Review ends the shares that are no longer wanted.
func (in *Inbox) Review() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for from, s := range in.shares {
		if member, wanted := in.judge(from); !wanted || member != s.member {
			s.end()
		}
	}
}

// Blob returns one of a shared skill's blobs, or nil.
func (in *Inbox) Blob(from peer.ID, id string, kind tree.Kind) []byte {
	in.mu.Lock()
	defer in.mu.Unlock()
	if s := in.shares[from]; s != nil {
		return s.skills[id].Data(kind)
	}
	return nil
}

func (s *share) report(removed, added []*tree.Record) {
	s.inbox.report(catalog.Change{Publisher: s.publisher, Removed: removed, Added: added})
}

func (s *share) Renew(by dht.Sharer) error {
	s.inbox.mu.Lock()
	defer s.inbox.mu.Unlock()
	if s.skills == nil {
		return errOver
	}
	now := s.inbox.now().UTC().Truncate(time.Millisecond)
	s.publisher = listing.Publisher{
		PeerID: s.from.String(), Name: cmp.Or(s.member, by.Name), Member: s.member, ClaimedURL: by.URL,
		RenewedAt: now, ExpiresAt: now.Add(by.TTL),
	}
	// Naming a private record tells the catalog to keep these dates out of the public view.
	for _, shared := range s.skills {
		s.report(nil, []*tree.Record{shared.Record})
		break
	}
	return nil
}

func (s *share) Put(shared tree.Skill) error {
	in := s.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	growth := shared.Record.Size()
	if old, ok := s.skills[shared.Record.ID]; ok {
		growth = growth.Minus(old.Record.Size())
	}
	for s.skills != nil && in.size.Plus(growth).Check() != nil {
		in.largest().end()
	}
	if s.skills == nil {
		return errOver
	}
	s.skills[shared.Record.ID] = shared
	s.size, in.size = s.size.Plus(growth), in.size.Plus(growth)
	s.report(nil, []*tree.Record{shared.Record})
	return nil
}

func (in *Inbox) largest() (largest *share) {
	bytes := func(s *share) int { return s.size.EntryBytes + s.size.BlobBytes }
	for _, s := range in.shares {
		if largest == nil || bytes(s) > bytes(largest) {
			largest = s
		}
	}
	return largest
}

func (s *share) Remove(id string) {
	s.inbox.mu.Lock()
	defer s.inbox.mu.Unlock()
	if old, ok := s.skills[id]; ok {
		delete(s.skills, id)
		size := old.Record.Size()
		s.size, s.inbox.size = s.size.Minus(size), s.inbox.size.Minus(size)
		s.report([]*tree.Record{old.Record}, nil)
	}
}

func (s *share) Close() {
	s.inbox.mu.Lock()
	defer s.inbox.mu.Unlock()
	if s.skills != nil {
		s.end()
	}
}

func (s *share) end() {
	var records []*tree.Record
	for _, shared := range s.skills {
		records = append(records, shared.Record)
	}
	if len(records) > 0 {
		s.report(records, nil)
	}
	s.skills, s.inbox.size = nil, s.inbox.size.Minus(s.size)
	delete(s.inbox.shares, s.from)
	s.hangUp()
}
