package node

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/audit"
	"github.com/skillnode/skillnode/internal/publisher"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

// maxManifests are kept parsed, since reading a skill asks for its manifest once for each file.
const maxManifests = 32

// Stat returns what an Agent Skill's native description lists under a path, or ErrNoFile.
func (n *Node) Stat(ctx context.Context, s Skill, path string) (skill.File, error) {
	manifest, err := n.manifestOf(ctx, s)
	if err != nil {
		return skill.File{}, err
	}
	f, listed := manifest.File(path)
	if !listed {
		return f, fmt.Errorf("%q %w as %.200q", s.ID, ErrNoFile, path)
	}
	return f, nil
}

func (n *Node) manifestOf(ctx context.Context, s Skill) (*skill.Native, error) {
	if s.Native != skill.AgentSkills {
		return nil, fmt.Errorf("%q %w: it is not an Agent Skill", s.ID, ErrNoFile)
	}
	data, err := n.NativeJSON(ctx, s)
	if err != nil {
		return nil, err
	}
	return n.parseManifest(data), nil
}

// File is DescriptorJSON for the contents of that file, which have the listed hash.
// Another publisher's is ErrWithheld if the skill is not public, unless that publisher shares with this node.
func (n *Node) File(ctx context.Context, s Skill, path string) ([]byte, error) {
	ctx, cancel := n.whileOpen(ctx)
	defer cancel()
	var failed skill.File
	var failure error
	for {
		f, err := n.Stat(ctx, s, path)
		if err != nil || f == failed {
			return nil, cmp.Or(err, failure)
		}
		// If this fails because the file was edited meanwhile, the next round asks for the new one.
		data, err := n.contents(ctx, s, f)
		if err == nil {
			return bytes.Clone(data), nil
		}
		failed, failure = f, err
	}
}

// FileWithHash is File for a file of the skill's present version, or of an earlier one, which only its running publisher has.
func (n *Node) FileWithHash(ctx context.Context, s Skill, hash skill.Digest) ([]byte, error) {
	ctx, cancel := n.whileOpen(ctx)
	defer cancel()
	manifest, err := n.manifestOf(ctx, s)
	if err != nil {
		return nil, err
	}
	if f, listed := manifest.FileWithHash(hash); listed {
		data, err := n.contents(ctx, s, f)
		return bytes.Clone(data), err
	}
	data, err := n.earlierFile(ctx, s, hash)
	if err == nil && data == nil {
		return nil, fmt.Errorf("%q %w in the versions that its publisher keeps and gives to this node", s.ID, ErrNoFile)
	}
	return data, err
}

// earlierFile returns nil, nil if the publisher does not give it.
func (n *Node) earlierFile(ctx context.Context, s Skill, hash tree.Hash) ([]byte, error) {
	publisher, now := n.current(s)
	switch {
	case now.Record == nil:
		return nil, fmt.Errorf("%w: no Agent Skill has the id %q", ErrNotFound, s.ID)
	case hash == tree.Sum(nil): // an empty file is never sent
		return []byte{}, nil
	case publisher == n.id:
		return n.versions.Read(s.ID, s.Access, hash), nil
	}
	data, err := n.network.FetchEarlierFile(ctx, publisher, s.ID, hash)
	return data, fetchFailure(ctx, err)
}

func (n *Node) contents(ctx context.Context, s Skill, f skill.File) ([]byte, error) {
	publisher, now := n.current(s)
	switch {
	case now.Record == nil || now.Record.NativeProtocol() != skill.AgentSkills:
		return nil, fmt.Errorf("%w: no Agent Skill has the id %q", ErrNotFound, s.ID)
	case f.Size == 0:
		return []byte{}, nil
	}
	b := now.Record.File(f)
	if data := n.heldFile(publisher, b); data != nil {
		return data, nil
	}
	if publisher == n.id {
		return nil, fmt.Errorf("the file %q of %q %w", f.Path, s.ID, ErrFileChanged)
	}
	// Many read only the instructions. Whoever reads more most likely wants it all.
	data, err := n.network.FetchFile(ctx, publisher, b, !strings.EqualFold(f.Path, skill.InstructionsPath))
	return data, fetchFailure(ctx, err)
}

// parseManifest lists no file if data is invalid, as what another release cached may be. Its result is shared.
func (n *Node) parseManifest(data []byte) *skill.Native {
	hash := tree.Sum(data)
	manifest, ok := n.manifests.Get(hash)
	if !ok {
		parsed, _, _ := skill.ParseNative(data)
		manifest = cmp.Or(parsed, new(skill.Native))
		n.manifests.Add(hash, manifest)
	}
	return manifest
}

// heldFile returns a file's contents if they are at hand. They may be shared with the cache.
func (n *Node) heldFile(publisher peer.ID, b tree.Blob) (data []byte) {
	if publisher == n.id {
		if own := n.ownAgentSkill(b.Record.ID); own != nil && own.Record.Access == b.Record.Access {
			data = n.readOwnFile(own, b.Hash)
		}
	} else if b.Record.HasPublicFiles() {
		data = n.cache.Get(publisher, b.Hash)
	}
	if len(data) != b.Size { // another manifest of the publisher's gave the hash its true size
		return nil
	}
	return data
}

// ownAgentSkill returns nil if the node has none with that id.
func (n *Node) ownAgentSkill(id string) *publisher.Skill {
	if own := n.own.Get(id); own != nil && own.Record.NativeProtocol() == skill.AgentSkills {
		return own
	}
	return nil
}

// ownFile finds a file only through the skill that lists it, or did in an earlier version.
func (n *Node) ownFile(own *publisher.Skill, hash tree.Hash) (skill.File, bool) {
	if f, listed := n.parseManifest(own.Native).FileWithHash(hash); listed {
		return f, true
	}
	return n.versions.Find(own.Record.ID, own.Record.Access, hash)
}

// readOwnFile returns the contents of what ownFile would find, or nil.
func (n *Node) readOwnFile(own *publisher.Skill, hash tree.Hash) []byte {
	if f, listed := n.parseManifest(own.Native).FileWithHash(hash); listed {
		return own.ReadFile(f)
	}
	return n.versions.Read(own.Record.ID, own.Record.Access, hash)
}

func (p publicBlobs) Files(publisher peer.ID, r *tree.Record) []tree.Blob {
	p.read() // so that the cache knows of the tree
	return p.cache.Files(publisher, r)
}

func (p publicBlobs) File(asker, publisher peer.ID, id string, hash tree.Hash) (tree.Blob, bool) {
	if publisher == p.id {
		return p.ownFileFor(asker, id, hash)
	}
	files := p.Files(publisher, p.Record(publisher, id))
	if i := slices.IndexFunc(files, func(b tree.Blob) bool { return b.Hash == hash }); i >= 0 {
		return files[i], true
	}
	return tree.Blob{}, false
}

// ownFileFor finds a file of the node's own that a peer may have, and logs that unless it is public.
func (n *Node) ownFileFor(asker peer.ID, id string, hash tree.Hash) (tree.Blob, bool) {
	member, _ := n.network.MemberOf(asker)
	own := n.ownAgentSkill(id)
	if own == nil {
		return tree.Blob{}, false
	}
	r := own.Record
	// Only a peer that it shares with is made to wait, or the wait would tell others that the skill exists.
	if r.Access != skill.Public && (!n.cfg.shareWith.has(asker, member) || n.confirmShare(n.sources.Context(), asker) != nil) {
		return tree.Blob{}, false
	}
	f, found := n.ownFile(own, hash)
	if found && r.Access != skill.Public {
		n.log.Add(audit.Event{Event: audit.Read, ID: id, Access: string(r.Access), Path: f.Path, Member: member.Name, Peer: asker.String()})
	}
	return r.File(f), found
}
