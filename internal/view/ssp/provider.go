// Package ssp is the view of the Skill Sharing Protocol: a node's own index, the registry of the network, and descriptors.
package ssp

import (
	"context"
	"io"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// Provider has a view.Func for each of the protocol's routes.
type Provider struct {
	node    *node.Node
	door    door.Door
	signing sync.Mutex // signing parses a whole index, which takes tens of times its size
}

// NewProvider returns the provider of one node.
func NewProvider(n *node.Node) *Provider { return &Provider{node: n, door: door.Of(n)} }

func (p *Provider) protocol() skill.Protocol {
	return skill.Protocol{Version: string(p.door.Edition())}
}

// Index lists the node's own skills.
func (p *Provider) Index(_ context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	q, _, err := ParseQuery(request.Query, "type")
	q.Publisher = p.node.PeerID()
	sign := p.door.Edition() == skill.SignedEdition && p.node.PublicURL() != ""
	write := func(ctx context.Context, w io.Writer) (bool, error) {
		found, err := r.Find(ctx, q)
		if err != nil {
			return false, err
		}
		body := index{p.protocol(), skill.Provider{Name: p.node.Name(), URL: p.node.PublicURL()}, entries(found, Expansion{})}
		if sign {
			return true, p.writeSigned(w, body)
		}
		return true, json.MarshalWrite(w, body)
	}
	return view.Document{Write: write, NeverStream: sign}, err
}

func (p *Provider) writeSigned(w io.Writer, body index) error {
	p.signing.Lock()
	defer p.signing.Unlock()
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	if signed, err := p.door.SignIndex(text); err == nil { // otherwise the owner's status says why
		text = signed
	}
	_, err = w.Write(text)
	return err
}

// Keys is the node's key document.
func (p *Provider) Keys(context.Context, *view.NodeReader, view.Request) (view.Document, error) {
	keys, err := p.door.KeyDocument()
	return view.Document{Body: keys}, err
}

// Registry lists the network's skills.
func (p *Provider) Registry(_ context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	parameters, err := Parameters(request.Query, "type", "id", "q", "tag", "publisher", "verified", "limit", "cursor", "expand", "offset")
	if err != nil {
		return view.Document{}, err
	}
	q, expand, err := queryOf(parameters)
	if err != nil {
		return view.Document{}, err
	}
	offset, err := parseOffset(parameters)
	if err != nil {
		return view.Document{}, err
	}
	write := func(ctx context.Context, w io.Writer) (bool, error) {
		found, err := findFrom(ctx, r, q, offset)
		if err != nil {
			return false, err
		}
		return p.writeFound(ctx, w, r, found, expand, request.OffersSigned)
	}
	doc := view.Document{Write: write, Unrepeatable: request.OffersSigned}
	switch {
	case expand.Publisher:
		doc.DependsOn = listing.Publishers
	case q.Text != "":
		doc.DependsOn = listing.Ranking
	}
	return doc, nil
}

// WriteRegistry writes the body of GET /skills.
func (p *Provider) WriteRegistry(ctx context.Context, w io.Writer, r *view.NodeReader, q listing.Query, expand Expansion) error {
	found, err := r.Find(ctx, q)
	if err == nil {
		_, err = p.writeFound(ctx, w, r, found, expand, false)
	}
	return err
}

// writeFound can add the descriptors that a client of edition 1.0 reads. It is not reusable
// if one of them has yet to arrive, since the node's revision will not move when it does.
func (p *Provider) writeFound(
	ctx context.Context, w io.Writer, r *view.NodeReader, found listing.Result, expand Expansion, descriptors bool,
) (reusable bool, err error) {
	body := &registry[array]{Protocol: p.protocol(), Skills: entries(found, expand), Total: found.Total, Complete: found.Complete, NextCursor: found.NextCursor}
	reusable = !found.Fleeting
	if descriptors {
		r.FetchSigned(ctx, found)
		body.Descriptors = func(yield func(any) bool) {
			for s := range found.All() {
				if s.Edition != skill.SignedEdition {
					continue
				}
				held, refusal := r.HeldDescriptor(s)
				switch {
				case refusal != nil: // a link, or not for this caller
				case held == nil:
					body.Complete, reusable = false, false
				default:
					if !yield(jsontext.Value(held)) {
						return
					}
				}
			}
		}
	}
	err = json.MarshalWrite(w, body)
	return reusable, err
}

// OwnDescriptor is the descriptor of one of the node's own skills.
func (p *Provider) OwnDescriptor(ctx context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	return document(ctx, r, p.node.PeerID(), request.Vars["id"], r.Descriptor)
}

// OwnDescriptorAt is the descriptor at a path in the skills folder.
func (p *Provider) OwnDescriptorAt(ctx context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	id, _ := p.door.IDAt(request.Vars["path"]) // no skill has the empty id
	return document(ctx, r, p.node.PeerID(), id, r.Descriptor)
}

// OwnNative is the native description of one of the node's own skills.
func (p *Provider) OwnNative(ctx context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	return document(ctx, r, p.node.PeerID(), request.Vars["id"], r.Native)
}

// PeerDescriptor is any publisher's descriptor.
func (p *Provider) PeerDescriptor(ctx context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	return document(ctx, r, request.Vars["peer"], request.Vars["id"], r.Descriptor)
}

// PeerNative is any publisher's native description.
func (p *Provider) PeerNative(ctx context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	return document(ctx, r, request.Vars["peer"], request.Vars["id"], r.Native)
}

// OwnFile is a file of one of the node's own Agent Skills.
func (p *Provider) OwnFile(ctx context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	return file(ctx, r, p.node.PeerID(), request)
}

// PeerFile is a file of any publisher's Agent Skill.
func (p *Provider) PeerFile(ctx context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	return file(ctx, r, request.Vars["peer"], request)
}

// FileWithHash is a file of any publisher's Agent Skill, in its present version or an earlier one.
func (p *Provider) FileWithHash(ctx context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	f := skill.File{Size: skill.MaxSkillBytes} // the most that it may be
	if err := f.SHA256.UnmarshalText([]byte(request.Vars["hash"])); err != nil {
		return view.Document{}, view.Errorf(http.StatusBadRequest, "%v", err)
	}
	s, err := r.Get(ctx, request.Vars["peer"], request.Vars["id"])
	if err != nil {
		return view.Document{}, err
	}
	read := func(ctx context.Context) ([]byte, error) { return r.FileWithHash(ctx, s, f.SHA256) }
	return view.Document{File: f, ReadFile: read}, r.MayReadFiles(s)
}

func file(ctx context.Context, r *view.NodeReader, publisher string, request view.Request) (view.Document, error) {
	s, err := r.Get(ctx, publisher, request.Vars["id"])
	if err != nil {
		return view.Document{}, err
	}
	return r.FileAt(ctx, s, request.Vars["path"])
}

func document(
	ctx context.Context, r *view.NodeReader, publisher, id string, read func(context.Context, listing.Skill) ([]byte, error),
) (view.Document, error) {
	s, err := r.Get(ctx, publisher, id)
	if err != nil {
		return view.Document{}, err
	}
	body, err := read(ctx, s)
	return view.Document{Body: body}, err
}
