package publisher

import (
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/internal/trust/proof"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// ErrUnpublishable marks a valid document that this node, as it is set up, cannot publish.
var ErrUnpublishable = errors.New("cannot be published")

var errNoSigner = errors.New("signing needs a public URL (--public-url) and an Ed25519 identity")

// Proofs are dated by the day, so that a restart makes the same bytes and moves
// no page. One is renewed with a day still to run, and starts early for slow clocks.
const (
	day           = 24 * time.Hour
	proofLifetime = 2 * day
	proofLead     = time.Hour
)

func dayOf(t time.Time) time.Time { return t.UTC().Truncate(day) }

// DescriptorPath returns where, under a node's URL, it serves its own descriptor.
func DescriptorPath(id string) string { return "/skills/" + url.PathEscape(id) + "/descriptor.json" }

// prepare puts a skill into the node's edition, and decides how consumers reach its descriptor.
func (p *Publisher) prepare(src *source.Skill, mirrored bool) (*Skill, error) {
	r := &tree.Record{Entry: src.Entry, Tags: src.Tags, Edition: src.Edition, Signed: src.Signed, Mirrored: mirrored}
	s := &Skill{Record: r, Descriptor: src.Descriptor, source: src}
	if p.cfg.Edition == skill.SignedEdition {
		if err := p.inSignedEdition(s); err != nil {
			return nil, fmt.Errorf("%w in edition 1.0: %w", ErrUnpublishable, err)
		}
	}
	if s.Descriptor != nil {
		if err := p.locate(s); err != nil {
			return nil, err
		}
	}
	// Reading it back holds it to the very rules that peers apply; one bad record would cost the whole tree.
	encoded := r.Encode()
	if _, err := tree.DecodeRecord(encoded); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnpublishable, err)
	}
	if len(encoded) > tree.MaxRecordSize {
		return nil, fmt.Errorf("%w: its entry, with tags, is %w", ErrUnpublishable, skill.ErrTooLarge)
	}
	s.size = r.Size()
	s.size.DescriptorBytes = len(s.Descriptor)
	return s, nil
}

func (p *Publisher) inSignedEdition(s *Skill) error {
	if s.Record.Name == "" || s.Record.Description == "" {
		return errors.New("its name and description must not be empty")
	}
	if s.Descriptor == nil || s.Record.Signed {
		return nil
	}
	if s.Record.Edition != skill.SignedEdition {
		d, err := skill.ParseDescriptor(s.Descriptor)
		if err == nil {
			d, err = d.InSignedEdition()
		}
		if err != nil {
			return err
		}
		s.Descriptor, s.Record.Edition = d.JSON(), skill.SignedEdition
	}
	var signed []byte
	if signed, s.unsigned = p.sign(s.Descriptor, p.proofDay); s.unsigned == nil {
		s.Descriptor, s.Record.Signed, s.ourProof = signed, true, true
	}
	return nil
}

func (p *Publisher) locate(s *Skill) error {
	r := s.Record
	needsToken := r.Access == skill.Restricted && (r.Edition == skill.SignedEdition || p.cfg.Edition == skill.SignedEdition)
	if needsToken {
		hash := tree.Sum(s.Descriptor)
		copy(r.Withheld[:], hash[:])
	} else {
		r.Descriptor, r.DescriptorSize = tree.Sum(s.Descriptor), len(s.Descriptor)
	}
	switch {
	case !needsToken && !r.Signed:
		r.DescriptorURL = "" // any bridge can serve it
	case r.DescriptorURL != "" && !s.ourProof:
	case p.cfg.PublicURL != "":
		r.DescriptorURL = p.cfg.PublicURL + DescriptorPath(r.ID)
	case r.Access != skill.Private:
		kind := "has a proof"
		if needsToken {
			kind = "is restricted under edition 1.0"
		}
		return fmt.Errorf("%w: a descriptor that %s must be fetched from its publisher; "+
			"start the node with --public-url, or give its descriptor_url in an index file", ErrUnpublishable, kind)
	}
	return nil
}

func (p *Publisher) sign(document []byte, today time.Time) ([]byte, error) {
	if p.signer == nil {
		return nil, errNoSigner
	}
	return p.signer.Sign(document, today.Add(-proofLead), today.Add(proofLifetime))
}

// SignIndex returns a view of the node's index with a proof, or why it cannot have one.
func (p *Publisher) SignIndex(index []byte) ([]byte, error) { return p.sign(index, dayOf(p.cfg.Now())) }

// Keys returns the node's key document, or nil if it has none.
func (p *Publisher) Keys() *proof.KeyDocument {
	if p.signer == nil {
		return nil
	}
	return p.signer.KeyDocument(p.started.UTC().Truncate(time.Second))
}

func (p *Publisher) renewProofs(now time.Time) {
	if p.cfg.Edition != skill.SignedEdition || dayOf(now).Equal(p.proofDay) {
		return
	}
	p.proofDay = dayOf(now)
	p.revision.Add(1)
	var ids []string
	for at, s := range p.listed {
		if s.ourProof {
			ids = append(ids, at.id)
		}
	}
	p.relist(ids, nil)
}
