package view

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// fileFetchTime is fetchTime for a file, which may be much larger.
const fileFetchTime = 55 * time.Second

// FilePath returns where a skill's file is, relative to its descriptor.json.
func FilePath(path string) string { return (&url.URL{Path: "files/" + path}).EscapedPath() }

// HashPath is FilePath for a file that is asked for by its hash.
func HashPath(hash skill.Digest) string { return "sha256/" + hash.String() }

// IsText reports whether a file's contents can be shown as they are.
func IsText(data []byte) bool { return utf8.Valid(data) && !bytes.Contains(data, []byte{0}) }

// MayReadFiles says why the caller gets none of a skill's files. Unlike its descriptor, they are the skill itself.
func (r *NodeReader) MayReadFiles(s listing.Skill) error {
	if s.Access == skill.Restricted && r.anonymous() {
		return ErrNeedsToken
	}
	return r.mayRead(s)
}

// File implements Reader.
func (r *NodeReader) File(ctx context.Context, s listing.Skill, path string) ([]byte, error) {
	return r.readFile(ctx, s, path, func(ctx context.Context) ([]byte, error) { return r.node.File(ctx, s, path) })
}

// FileWithHash implements Reader.
func (r *NodeReader) FileWithHash(ctx context.Context, s listing.Skill, hash skill.Digest) ([]byte, error) {
	return r.readFile(ctx, s, HashPath(hash), func(ctx context.Context) ([]byte, error) { return r.node.FileWithHash(ctx, s, hash) })
}

func (r *NodeReader) readFile(ctx context.Context, s listing.Skill, loggedAs string,
	read func(context.Context) ([]byte, error)) ([]byte, error) {
	if err := r.MayReadFiles(s); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, fileFetchTime)
	defer cancel()
	if s.Publisher.PeerID != r.self {
		release, err := r.startFetch(ctx)
		if err != nil {
			return nil, err
		}
		defer release()
	}
	data, err := read(ctx)
	if err == nil {
		r.door.NoteRead(s, loggedAs, r.token)
	}
	return data, r.conceal(err)
}

// FileAt is FileDocument for the file at a path.
func (r *NodeReader) FileAt(ctx context.Context, s listing.Skill, path string) (Document, error) {
	if err := r.MayReadFiles(s); err != nil {
		return Document{}, err
	}
	if s.Native == skill.AgentSkills { // this fetches the manifest, if need be, within the limit on fetches
		if _, err := r.Native(ctx, s); err != nil {
			return Document{}, err
		}
	}
	f, err := r.node.Stat(ctx, s, path)
	return r.FileDocument(s, f), r.conceal(err)
}

// FileDocument answers with a file that the skill lists. The caller must have passed MayReadFiles.
func (r *NodeReader) FileDocument(s listing.Skill, f skill.File) Document {
	return Document{File: f, ReadFile: func(ctx context.Context) ([]byte, error) {
		data, err := r.File(ctx, s, f.Path)
		if err == nil && !f.Matches(data) {
			return nil, fmt.Errorf("the file %q %w", f.Path, node.ErrFileChanged)
		}
		return data, err
	}}
}

// withEndpoint points an Agent Skill's descriptor at the caller's bridge. One with a proof must stay as it is.
func (r *NodeReader) withEndpoint(s listing.Skill, descriptor []byte) []byte {
	if descriptor == nil || s.Native != skill.AgentSkills {
		return descriptor
	}
	folder := strings.TrimSuffix(r.descriptorURL(s), "descriptor.json")
	return skill.WithInstructionsAt(descriptor, folder+FilePath(skill.InstructionsPath))
}
