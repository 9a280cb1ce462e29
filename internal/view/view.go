// Package view is what the ways of showing a network have in common. A view
// reads skills through a Reader, which has already applied the caller's rights.
package view

import (
	"context"
	"io"

	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// Reader is the network as one caller may see it. NodeReader is one, and so is a bridge's client.
type Reader interface {
	// Find ignores Query.Private, since the caller's rights decide. Every skill has a DescriptorURL.
	Find(context.Context, listing.Query) (listing.Result, error)
	// Descriptor returns a skill's descriptor as it was published, but for an Agent Skill's endpoint. For a link it fails, and names the URL.
	Descriptor(context.Context, listing.Skill) ([]byte, error)
	// Native is Descriptor for a skill's native description. It fails for a skill that has none.
	Native(context.Context, listing.Skill) ([]byte, error)
	// File returns the contents of one of the files that an Agent Skill's native description lists.
	// The skill may have changed since that was read, which skill.File.Matches shows.
	File(ctx context.Context, s listing.Skill, path string) ([]byte, error)
	// FileWithHash is File for a file of the skill's present version, or of an earlier one.
	FileWithHash(ctx context.Context, s listing.Skill, hash skill.Digest) ([]byte, error)
	// Check finds out, briefly, whether a publisher that the caller can see is running.
	Check(ctx context.Context, peerID string) (listing.Presence, error)
}

// Func answers a GET route. The bridge checks the host and the token before it, and afterwards
// adds caching, ETags, gzip, streaming and limits. It may depend on nothing but its arguments and the node.
type Func func(context.Context, *NodeReader, Request) (Document, error)

// Request is what a caller asked for.
type Request struct {
	Vars  map[string]string // the variables in the route's path, decoded
	Base  Base              // for a route that is under each base
	Query string            // as it was sent
	// OffersSigned is set for a client that offered edition 1.0 in SSP-Supported-Versions.
	OffersSigned bool
}

// Document is an answer. It has Body, Write or ReadFile.
type Document struct {
	ContentType string // empty is JSON
	// Body is for a document that costs little to look up again for each request.
	Body []byte
	// Write searches for a list and writes it. The bridge runs few of these at once, and
	// reuses the bytes until the node changes, unless reusable is false. A list that is
	// too long to keep is written again for each caller.
	Write func(context.Context, io.Writer) (reusable bool, err error)
	// ReadFile returns the contents of File, once the bridge has room for them. See NodeReader.FileDocument.
	ReadFile func(context.Context) ([]byte, error)
	File     skill.File

	DependsOn    listing.Aspect // the list is kept until this changes
	NeverStream  bool           // the list is kept however long it is, since Write holds all of it anyway
	Unrepeatable bool           // two writes may differ on an unchanged node, so a streamed list has no ETag
}
