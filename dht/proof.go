package dht

import (
	"cmp"
	"errors"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/tree"
)

// maxKeptPages bounds the pages that one question holds for the cache. Of the rest it keeps only the hits.
const maxKeptPages = 32

// proof gathers the heads and pages that bear out the hits of one question, from the cache or from any holder.
type proof struct {
	env
	replica    *replica.Replica
	publishers map[peer.ID]*dossier
	kept       int
}

// dossier is what has been seen of one publisher.
type dossier struct {
	head  *tree.Head       // the newest; nil until there is one
	via   peer.ID          // a holder that has it
	shown map[peer.ID]bool // the holders that were asked for their heads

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

func newProof(e env, r *replica.Replica) *proof {
	return &proof{env: e, replica: r, publishers: map[peer.ID]*dossier{}}
}

// of returns nil for a publisher whose skills the node does not take from peers.
func (p *proof) of(publisher peer.ID) *dossier {
	if p.publishers[publisher] == nil && publisher != p.self && p.replica.Accepts(publisher) {
		e := &dossier{
			shown: map[peer.ID]bool{}, named: map[string]bool{}, unread: map[tree.Hash]bool{}, claims: map[claim]bool{},
			records: map[tree.Hash][]*tree.Record{}, pages: map[tree.Hash]*tree.Page{},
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
		if c := (claim{hit.Page, hit.ID}); e != nil && !e.claims[c] {
			e.named[hit.ID], e.unread[hit.Page], e.claims[c] = true, true, true
		}
	}
}

// missing reads what it can from the cache, and returns the other unread pages of the newest head.
func (p *proof) missing(publisher peer.ID) (hashes []tree.Hash) {
	e := p.publishers[publisher]
	if e.head == nil || len(e.unread) == 0 || !e.head.Live(p.now()) {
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

func (e *dossier) take(page *tree.Page) {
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
type exchanger func(req request, pages int, talk func(*stream) error) error

// fetch asks a holder for the missing pages, and for each head that may be newer than the newest so far:
// those that its hits say are, and those of publishers that it did not name, which may have withdrawn.
func (p *proof) fetch(from peer.ID, hits []wireHit, exchange exchanger) error {
	claimed := map[peer.ID]tree.Version{}
	for _, hit := range hits {
		claimed[hit.key().publisher] = hit.Head.local()
	}
	var wanted []peer.ID
	for publisher, e := range p.publishers {
		v, named := claimed[publisher]
		if named && e.head != nil && v == e.head.Version && e.via == "" {
			e.via = from
		}
		mayBeNewer := !named || e.head == nil || v.After(e.head.Version)
		if len(p.missing(publisher)) > 0 || mayBeNewer && !e.shown[from] {
			wanted, e.shown[from] = append(wanted, publisher), true
		}
	}
	for batch := range slices.Chunk(wanted, headsPerRequest) {
		pages := 0
		for _, publisher := range batch {
			pages += len(p.publishers[publisher].unread)
		}
		if err := exchange(request{Op: opFetch, Publishers: wireIDs(batch)}, pages, func(s *stream) error { return p.receive(s, batch) }); err != nil {
			return err
		}
	}
	return nil
}

func (p *proof) receive(s *stream, publishers []peer.ID) error {
	var refs []pageRef
	for i, publisher := range publishers {
		head, err := readHead(s, publisher)
		if err != nil {
			return err
		}
		if head == nil || head.IssuedAt.After(p.now().Add(replica.MaxClockSkew)) {
			continue
		}
		if e := p.publishers[publisher]; e.head == nil && !p.replica.Superseded(head.Version) || e.head != nil && head.Version.After(e.head.Version) {
			e.head, e.via = head, s.peer
		}
		for _, hash := range p.missing(publisher) {
			refs = append(refs, pageRef{Head: i, Hash: hash})
		}
	}
	for batch := range slices.Chunk(refs, pagesPerRequest) {
		if err := s.send(batch); err != nil {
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

func (p *proof) receivePage(s *stream, e *dossier, hash tree.Hash) error {
	page, err := readPage(s, hash)
	switch {
	case errors.Is(err, tree.ErrInvalid): // the publisher signed it, so it is the same from every holder
		delete(e.unread, hash)
	case err != nil:
		return err
	case page != nil:
		e.take(page)
		if p.kept < maxKeptPages {
			e.pages[hash], p.kept = page, p.kept+1
		}
	}
	return nil
}

// proven returns those of the hits that are borne out, in order. One that a stale
// holder named counts if the skill is still there, on a page that another named.
func (p *proof) proven(hits []wireHit) (proven []Hit) {
	current := map[skillKey]Hit{}
	for publisher, e := range p.publishers {
		if e.head == nil || !e.head.Live(p.now()) {
			continue
		}
		for capability, hash := range e.head.PageHashes() {
			for _, r := range e.records[hash] {
				if r.CapabilityType == capability {
					current[skillKey{publisher, r.ID}] = Hit{Head: e.head, Record: r}
				}
			}
		}
	}
	for _, named := range hits {
		if hit, ok := current[named.key()]; ok {
			hit.Score = named.Score
			proven = append(proven, hit)
		}
	}
	return proven
}

// keep hands the heads and pages to the replica.
func (p *proof) keep() {
	for _, e := range p.publishers {
		if e.head != nil {
			p.replica.Learn(e.head, e.pages, e.via)
		}
	}
}
