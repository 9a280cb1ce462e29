package query

import (
	"cmp"
	"errors"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/tree"
)

// proof gathers the heads and pages that bear out the hits of one question, from the cache or from any holder.
type proof struct {
	wire.Env
	replica    *replica.Replica
	publishers map[peer.ID]*evidence
	room       int // for pages to cache, in bytes; of the others it keeps only the hits
}

// evidence is what has been seen of one publisher.
type evidence struct {
	head  *tree.Head               // the newest; nil until there is one
	via   peer.ID                  // a holder that has it
	shown map[peer.ID]bool         // the holders that were asked for their heads
	held  map[peer.ID]tree.Version // what each holder has named or sent

	named   map[string]bool    // the ids of its hits
	unread  map[tree.Hash]bool // the pages that are said to have some of those
	claims  map[claim]bool
	records map[tree.Hash][]*tree.Record // those named, by page
	pages   map[tree.Hash]*tree.Page     // for the cache
}

// A claim is that a page has a skill.
type claim struct {
	page tree.Hash
	id   string
}

func newProof(env wire.Env, r *replica.Replica) *proof {
	return &proof{Env: env, replica: r, publishers: map[peer.ID]*evidence{}, room: r.Capacity()}
}

// of returns nil for a publisher whose skills the node does not take from peers.
func (p *proof) of(publisher peer.ID) *evidence {
	if p.publishers[publisher] == nil && publisher != p.Self && p.replica.Accepts(publisher) {
		e := &evidence{
			shown: map[peer.ID]bool{}, named: map[string]bool{}, unread: map[tree.Hash]bool{}, claims: map[claim]bool{},
			records: map[tree.Hash][]*tree.Record{}, pages: map[tree.Hash]*tree.Page{}, held: map[peer.ID]tree.Version{},
		}
		if cached := p.replica.Tree(publisher); cached != nil {
			e.head = cached.Head
		}
		p.publishers[publisher] = e
	}
	return p.publishers[publisher]
}

func (p *proof) wantHeads(publishers []peer.ID) {
	for _, publisher := range publishers {
		p.of(publisher)
	}
}

func (p *proof) want(hits []wireHit) {
	for _, hit := range hits {
		e := p.of(hit.key().publisher)
		if c := (claim{page: hit.Page, id: hit.ID}); e != nil && !e.claims[c] {
			e.named[hit.ID] = true
			e.unread[hit.Page] = true
			e.claims[c] = true
		}
	}
}

// missing reads what it can from the cache, and returns the other unread pages of the newest head.
func (p *proof) missing(publisher peer.ID) (hashes []tree.Hash) {
	e := p.publishers[publisher]
	if e.head == nil || len(e.unread) == 0 || !e.head.Live(p.Now()) {
		return nil
	}
	cached := p.replica.Tree(publisher)
	for _, hash := range e.head.PageHashes() {
		if !e.unread[hash] {
			continue
		}
		if page := cmp.Or(e.pages[hash], cached.Page(hash)); page != nil {
			e.pages[hash] = page
			e.take(page)
		} else {
			hashes = append(hashes, hash)
		}
	}
	return hashes
}

func (e *evidence) take(page *tree.Page) {
	delete(e.unread, page.Hash)
	var named []*tree.Record
	for _, r := range page.Records {
		if e.named[r.ID] {
			named = append(named, r)
		}
	}
	e.records[page.Hash] = named
}

// An exchanger runs one exchange with a holder, which may bring about so many pages.
type exchanger func(req wire.Request, pages int, talk func(*wire.Stream) error) error

// fetch asks a holder for the missing pages, and for each head that may be newer than the newest so far:
// those that its hits say are, and those of publishers that it did not name, which may have withdrawn.
func (p *proof) fetch(from peer.ID, hits []wireHit, exchange exchanger) error {
	claimed := map[peer.ID]tree.Version{}
	for _, hit := range hits {
		claimed[hit.key().publisher] = hit.Head.Local()
	}
	var wanted []peer.ID
	for publisher, e := range p.publishers {
		v, named := claimed[publisher]
		if named && !e.shown[from] {
			e.held[from] = v
		}
		if named && e.head != nil && v == e.head.Version && e.via == "" {
			e.via = from
		}
		mayBeNewer := !named || e.head == nil || v.After(e.head.Version)
		if len(p.missing(publisher)) > 0 || mayBeNewer && !e.shown[from] {
			wanted = append(wanted, publisher)
			e.shown[from] = true
		}
	}
	for batch := range slices.Chunk(wanted, wire.HeadsPerRequest) {
		pages := 0
		for _, publisher := range batch {
			pages += len(p.publishers[publisher].unread)
		}
		req := wire.Request{Op: wire.OpFetch, Publishers: wire.IDs(batch)}
		if err := exchange(req, pages, func(s *wire.Stream) error { return p.receiveTrees(s, batch) }); err != nil {
			return err
		}
	}
	return nil
}

func (p *proof) receiveTrees(s *wire.Stream, publishers []peer.ID) error {
	var refs []wire.PageRef
	for i, publisher := range publishers {
		head, err := s.ReadHead(publisher)
		if err != nil {
			return err
		}
		if head == nil || head.IssuedAt.After(p.Now().Add(replica.MaxClockSkew)) {
			continue
		}
		e := p.publishers[publisher]
		e.held[s.Peer] = head.Version
		if e.head == nil && !p.replica.Superseded(head.Version) || e.head != nil && head.Version.After(e.head.Version) {
			e.head = head
			e.via = s.Peer
		}
		for _, hash := range p.missing(publisher) {
			refs = append(refs, wire.PageRef{Head: i, Hash: hash})
		}
	}
	for batch := range slices.Chunk(refs, wire.PagesPerRequest) {
		if err := s.Send(batch); err != nil {
			return err
		}
		for _, ref := range batch {
			if err := p.receivePage(s, p.publishers[publishers[ref.Head]], ref.Hash); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *proof) receivePage(s *wire.Stream, e *evidence, hash tree.Hash) error {
	page, err := s.ReadPage(hash)
	switch {
	case errors.Is(err, tree.ErrInvalid): // the publisher signed it, so it is the same from every holder
		delete(e.unread, hash)
	case err != nil:
		return err
	case page != nil:
		e.take(page)
		if p.room > 0 {
			e.pages[hash] = page
			p.room -= page.Size.EntryBytes
		}
	}
	return nil
}

// provenSkills are the named skills that the newest live heads bear out.
type provenSkills map[skillKey]Hit

func (p *proof) proven() provenSkills {
	current := provenSkills{}
	for publisher, e := range p.publishers {
		if e.head == nil || !e.head.Live(p.Now()) {
			continue
		}
		hit := Hit{Head: e.head, Publisher: publisher.String()}
		hit.Member, hit.Wanted = p.replica.Judge(e.head)
		for capability, hash := range e.head.PageHashes() {
			for _, r := range e.records[hash] {
				if r.CapabilityType == capability {
					hit.Record = r
					current[skillKey{publisher: publisher, id: r.ID}] = hit
				}
			}
		}
	}
	return current
}

// among returns those of a holder's hits that are proven, in order. One that a stale
// holder named counts if the skill is still there, on a page that another named.
func (current provenSkills) among(hits []wireHit) []Hit {
	proven := make([]Hit, 0, len(hits))
	for _, named := range hits {
		if hit, ok := current[named.key()]; ok {
			hit.Score = named.Score
			proven = append(proven, hit)
		}
	}
	return proven
}

// currentAt returns the publishers whose newest head a holder has.
func (p *proof) currentAt(holder peer.ID) map[peer.ID]bool {
	current := map[peer.ID]bool{}
	for publisher, e := range p.publishers {
		if e.head != nil && e.held[holder] == e.head.Version {
			current[publisher] = true
		}
	}
	return current
}

// keep hands the heads and pages to the replica.
func (p *proof) keep() {
	for _, e := range p.publishers {
		if e.head != nil {
			p.replica.Learn(e.head, e.pages, e.via)
		}
	}
}
