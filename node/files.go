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
	if s.Native != skill.AgentSkills {
		return skill.File{}, fmt.Errorf("%q %w: it is not an Agent Skill", s.ID, ErrNoFile)
	}
	manifest, err := n.NativeJSON(ctx, s)
	if err != nil {
		return skill.File{}, err
	}
	f, listed := n.parseManifest(manifest).File(path)
	if !listed {
		return f, fmt.Errorf("%q %w as %.200q", s.ID, ErrNoFile, path)
	}
	return f, nil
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
		if own, f := n.ownFile(b.Record.ID, b.Hash); own != nil && own.Record.Access == b.Record.Access {
			data = own.ReadFile(f)
		}
	} else if b.Record.HasPublicFiles() {
		data = n.cache.Get(publisher, b.Hash)
	}
	if len(data) != b.Size { // another manifest of the publisher's gave the hash its true size
		return nil
	}
	return data
}

// ownFile finds a file only through the skill that lists it. The skill is nil if that does not.
func (n *Node) ownFile(id string, hash tree.Hash) (*publisher.Skill, skill.File) {
	if own := n.own.Get(id); own != nil && own.Record.NativeProtocol() == skill.AgentSkills {
		for _, f := range n.parseManifest(own.Native).Files {
			if f.SHA256 == hash {
				return own, f
			}
		}
	}
	return nil, skill.File{}
}

func (p publicBlobs) Files(publisher peer.ID, r *tree.Record) []tree.Blob {
	p.read() // so that the cache knows of the tree
	return p.cache.Files(publisher, r)
}

func (p publicBlobs) File(asker, publisher peer.ID, id string, hash tree.Hash) (tree.Blob, bool) {
	if publisher != p.id {
		files := p.Files(publisher, p.Record(publisher, id))
		if i := slices.IndexFunc(files, func(b tree.Blob) bool { return b.Hash == hash }); i >= 0 {
			return files[i], true
		}
	} else if own, f := p.ownFile(id, hash); own != nil && p.givesFile(asker, own.Record, f) {
		return own.Record.File(f), true
	}
	return tree.Blob{}, false
}

// givesFile reports whether a peer gets a file of one of the node's own skills, and logs that unless it is public.
func (p publicBlobs) givesFile(asker peer.ID, r *tree.Record, f skill.File) bool {
	if r.Access == skill.Public {
		return true
	}
	member, _ := p.network.MemberOf(asker)
	if !p.cfg.shareWith.has(asker, member) || p.confirmShare(p.sources.Context(), asker) != nil { // no wait may tell others that it exists
		return false
	}
	p.log.Add(audit.Event{Event: audit.Read, ID: r.ID, Access: string(r.Access), Path: f.Path, Member: member.Name, Peer: asker.String()})
	return true
}
