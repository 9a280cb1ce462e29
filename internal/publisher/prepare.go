package publisher

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"

	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/internal/trust/proof"
	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/problem"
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
func DescriptorPath(id string) string { return skillPath(id) + "/descriptor.json" }

func skillPath(id string) string { return "/skills/" + url.PathEscape(id) }

// Skill is a skill as the node publishes it.
type Skill struct {
	tree.Skill // its blobs are held even where the record does not name them

	source       *source.Skill
	origin       source.Source
	size         tree.Size // without keywords, which give way to entries
	keywordBytes int
	unsigned     error // why edition 1.0 left it without a proof
	ourProof     bool
}

func (s *Skill) private() bool { return s.Record.Access == skill.Private }

// Supplied returns the skill as it was supplied, and by which source.
func (s *Skill) Supplied() (*source.Skill, source.Source) { return s.source, s.origin }

func (s *Skill) setOrigin(origin source.Source) error {
	s.origin = origin
	if _, canCall := origin.(source.Caller); s.Record.Offer != nil && !canCall {
		return fmt.Errorf("%w: it is offered, but %s cannot call skills", ErrUnpublishable, origin.Name())
	}
	return nil
}

// ReadFile returns the contents of a file that the skill lists, or nil if its source no longer has them.
func (s *Skill) ReadFile(f skill.File) []byte {
	file, err := s.source.Files.Open(f.Path)
	if err != nil {
		return nil
	}
	defer file.Close()
	data := make([]byte, f.Size)
	if _, err := io.ReadFull(file, data); err != nil || !f.Matches(data) {
		return nil
	}
	return data
}

// preparer puts documents into the node's edition, and signs them. It never changes.
type preparer struct {
	edition   skill.Edition
	publicURL string
	now       func() time.Time
	signer    *proof.Signer      // nil without a public URL and an Ed25519 key
	keys      *proof.KeyDocument // likewise
}

func newPreparer(cfg Config) (*preparer, error) {
	p := &preparer{edition: cfg.Edition, publicURL: cfg.PublicURL, now: cfg.Now}
	if cfg.PublicURL == "" || cfg.Key.Type() != crypto.Ed25519 {
		return p, nil
	}
	raw, err := cfg.Key.Raw()
	if err != nil {
		return nil, err
	}
	p.signer, err = proof.NewSigner(ed25519.PrivateKey(raw), cfg.PublicURL)
	if err != nil {
		return nil, err
	}
	p.keys = p.signer.KeyDocument(cfg.Now().UTC().Truncate(time.Second))
	return p, nil
}

// prepare makes a skill's record, and decides how consumers reach its blobs.
func (p *preparer) prepare(src *source.Skill, today time.Time) (*Skill, error) {
	r := &tree.Record{Entry: src.Entry, Tags: src.Tags, Edition: src.Edition, Signed: src.Signed, Mirrored: src.Mirrored, HostOnly: src.HostOnly}
	s := &Skill{Skill: tree.Skill{Record: r, Descriptor: src.Descriptor}, source: src}
	native := new(skill.Native)
	if src.Native != nil {
		var err error
		if native, err = s.setNative(src.Native); err != nil {
			return nil, fmt.Errorf("%w with its native description: %w", ErrUnpublishable, err)
		}
	}
	s.setOffer(native.Tool)
	if p.edition == skill.SignedEdition {
		if err := p.inSignedEdition(s, today); err != nil {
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
	s.size.BlobBytes = len(s.Descriptor) + len(s.Native)
	if r.Native != nil {
		s.size.FileBytes = r.Native.FileBytes
	}
	if r.HasDescriptor() { // or the descriptor may not travel, and nor may its words
		r.Keywords = keywordsOf(s)
		s.keywordBytes = len(r.Encode()) - len(encoded)
	}
	if len(encoded)+s.keywordBytes > tree.MaxRecordSize {
		return s.withoutKeywords(), nil
	}
	return s, nil
}

func (s *Skill) setNative(data []byte) (*skill.Native, error) {
	if s.Descriptor == nil {
		return nil, errors.New("a link has none")
	}
	native, compact, err := skill.ParseNative(data)
	if err != nil {
		return nil, err
	}
	if native.Protocol == skill.AgentSkills && s.source.Files == nil {
		return nil, errors.New("it lists files that were not given; publish the skill's folder with --follow")
	}
	s.Native, s.Record.Native = data, &tree.Native{Protocol: native.Protocol, FileBytes: native.FileBytes()}
	if !bytes.Equal(compact, data) { // or two copies would stay in memory
		s.Native = compact
	}
	return native, nil
}

// setOffer says what a call would do, and who may make one. An MCP tool is pinned by
// its own definition, so that a new version of its server does not change the pin.
func (s *Skill) setOffer(tool []byte) {
	effect := s.source.Effect
	if effect == "" && tool != nil {
		effect = call.EffectOf(tool)
	}
	s.Record.ReadOnly = effect == call.ReadOnly
	s.Record.Destructive = effect == call.Destructive
	if len(s.source.OfferedTo) == 0 {
		return
	}
	definition := tool
	if tool == nil {
		definition = slices.Concat(s.Descriptor, s.Native)
	}
	hash := tree.Sum(definition)
	s.Record.Offer = &tree.Offer{To: s.source.OfferedTo, Pin: tree.Pin(hash[:])}
}

func (p *preparer) inSignedEdition(s *Skill, today time.Time) error {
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
	signed := s.Descriptor
	if s.Record.NativeProtocol() == skill.AgentSkills { // no bridge can fill in its own URL under a proof
		signed = skill.WithInstructionsAt(signed, p.publicURL+skillPath(s.Record.ID)+"/files/"+skill.InstructionsPath)
	}
	signed, s.unsigned = p.sign(signed, today)
	if s.unsigned == nil {
		s.Descriptor, s.Record.Signed, s.ourProof = signed, true, true
	}
	return nil
}

func (p *preparer) locate(s *Skill) error {
	r := s.Record
	needsToken := r.Access == skill.Restricted && (r.Edition == skill.SignedEdition || p.edition == skill.SignedEdition)
	if needsToken {
		hash := tree.Sum(slices.Concat(s.Descriptor, s.Native))
		copy(r.Withheld[:], hash[:])
	} else {
		r.Descriptor, r.DescriptorSize = tree.Sum(s.Descriptor), len(s.Descriptor)
		if r.Native != nil {
			r.Native.Hash, r.Native.Size = tree.Sum(s.Native), len(s.Native)
		}
	}
	switch {
	case !needsToken && !r.Signed:
		r.DescriptorURL = "" // any bridge can serve it
	case r.DescriptorURL != "" && !s.ourProof:
	case p.publicURL != "":
		r.DescriptorURL = p.publicURL + DescriptorPath(r.ID)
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

func (p *preparer) sign(document []byte, today time.Time) ([]byte, error) {
	if p.signer == nil {
		return nil, errNoSigner
	}
	return p.signer.Sign(document, today.Add(-proofLead), today.Add(proofLifetime))
}

// SignIndex returns a view of the node's index with a proof, or why it cannot have one.
func (p *preparer) SignIndex(index []byte) ([]byte, error) { return p.sign(index, dayOf(p.now())) }

// Keys returns the node's key document, or nil if it has none.
func (p *preparer) Keys() *proof.KeyDocument { return p.keys }

// unsigned reports what edition 1.0 leaves without a proof.
func (p *preparer) unsigned(listed map[slot]*Skill) (problems []problem.Problem) {
	if p.edition != skill.SignedEdition {
		return nil
	}
	if p.signer == nil {
		return []problem.Problem{problem.New(problem.Unsigned, "", "the index and descriptors are unsigned: %v", errNoSigner)}
	}
	var foreign string
	for at, s := range listed {
		if s.unsigned != nil {
			problems = append(problems, problem.New(problem.Unsigned, at.id, "left unsigned: %v", s.unsigned))
		}
		if url := s.Record.DescriptorURL; url != "" && !p.onOurOrigin(url) {
			foreign = min(cmp.Or(foreign, at.id), at.id)
		}
	}
	if foreign != "" {
		problems = append(problems, problem.New(problem.Unsigned, "",
			"views of the index that list %q are left unsigned: its descriptor_url is on another origin", foreign))
	}
	return problems
}

func (p *preparer) onOurOrigin(url string) bool {
	origin, err := proof.Origin(url)
	return err == nil && p.keys.IsFor(origin)
}
