// Package ssp is the view of the Skill Sharing Protocol: a node's own index, the registry of the network, and descriptors.
package ssp

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// Node is what a Provider needs of a node.Node besides its skills, which come from the reader.
type Node interface {
	PeerID() string
	Name() string
	PublicURL() string
	Edition() skill.Edition
	KeyDocument() ([]byte, error)
	SignIndex([]byte) ([]byte, error)
	IDAt(path string) (string, bool)
}

// Provider has a view.Func for each of the protocol's routes.
type Provider struct {
	Node    Node
	signing sync.Mutex // signing parses a whole index, which takes tens of times its size
}

func (p *Provider) protocol() skill.Protocol {
	return skill.Protocol{Version: string(p.Node.Edition())}
}

// Index lists the node's own skills.
func (p *Provider) Index(_ context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	q, _, err := ParseQuery(request.Query, "type")
	q.Publisher = p.Node.PeerID()
	sign := p.Node.Edition() == skill.SignedEdition && p.Node.PublicURL() != ""
	write := func(ctx context.Context, w io.Writer) (bool, error) {
		found, err := r.Find(ctx, q)
		if err != nil {
			return false, err
		}
		body := index{p.protocol(), skill.Provider{Name: p.Node.Name(), URL: p.Node.PublicURL()}, entries(found, Expansion{})}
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
	if signed, err := p.Node.SignIndex(text); err == nil { // otherwise the owner's status says why
		text = signed
	}
	_, err = w.Write(text)
	return err
}

// Keys is the node's key document.
func (p *Provider) Keys(context.Context, *view.NodeReader, view.Request) (view.Document, error) {
	keys, err := p.Node.KeyDocument()
	return view.Document{Body: keys}, err
}

// Registry lists the network's skills.
func (p *Provider) Registry(_ context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	q, expand, err := ParseQuery(request.Query, "type", "id", "q", "tag", "publisher", "verified", "limit", "cursor", "expand")
	write := func(ctx context.Context, w io.Writer) (bool, error) {
		return p.WriteRegistry(ctx, w, r, q, expand, request.OffersSigned)
	}
	doc := view.Document{Write: write, Unrepeatable: request.OffersSigned, Asks: r.Waits(q)}
	switch {
	case expand.Publisher:
		doc.DependsOn = listing.Publishers
	case q.Text != "":
		doc.DependsOn = listing.Ranking
	}
	return doc, err
}

// WriteRegistry writes the body of GET /skills. With descriptors, it adds those that a client of edition 1.0
// reads. It is not reusable if one of them has yet to arrive, since the node's revision will not move when it does.
func (p *Provider) WriteRegistry(ctx context.Context, w io.Writer, r *view.NodeReader, q listing.Query, expand Expansion, descriptors bool) (reusable bool, err error) {
	found, err := r.Find(ctx, q)
	if err != nil {
		return false, err
	}
	body := &registry[array]{Protocol: p.protocol(), Skills: entries(found, expand), Total: found.Total, Complete: found.Complete, NextCursor: found.NextCursor}
	reusable = !found.Fleeting
	if descriptors && r.Asks(q) {
		fetchSigned(ctx, r, found)
	}
	if descriptors {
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

// fetchSigned briefly fetches the descriptors in edition 1.0 that a full node would have fetched ahead.
func fetchSigned(ctx context.Context, r *view.NodeReader, found listing.Result) {
	const wait, atOnce = 5 * time.Second, 8
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	var fetches errgroup.Group
	fetches.SetLimit(atOnce)
	for s := range found.All() {
		if s.Edition == skill.SignedEdition && ctx.Err() == nil {
			fetches.Go(func() error {
				_, err := r.Descriptor(ctx, s)
				return err
			})
		}
	}
	_ = fetches.Wait() // one that is missing makes the answer incomplete
}

// OwnDescriptor is the descriptor of one of the node's own skills.
func (p *Provider) OwnDescriptor(ctx context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	return document(ctx, r, p.Node.PeerID(), request.Vars["id"], r.Descriptor)
}

// OwnDescriptorAt is the descriptor at a path in the skills folder.
func (p *Provider) OwnDescriptorAt(ctx context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	id, _ := p.Node.IDAt(request.Vars["path"]) // no skill has the empty id
	return document(ctx, r, p.Node.PeerID(), id, r.Descriptor)
}

// OwnNative is the native description of one of the node's own skills.
func (p *Provider) OwnNative(ctx context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	return document(ctx, r, p.Node.PeerID(), request.Vars["id"], r.Native)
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
	return file(ctx, r, p.Node.PeerID(), request)
}

// PeerFile is a file of any publisher's Agent Skill.
func (p *Provider) PeerFile(ctx context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	return file(ctx, r, request.Vars["peer"], request)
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
