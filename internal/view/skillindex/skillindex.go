// Package skillindex is the view of the two Agent Skills indexes: 0.2.0, which has an archive for each skill, and 0.1.0, which lists files.
package skillindex

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/internal/view/offer"
	"github.com/skillnode/skillnode/skill"
)

const (
	schema = "https://schemas.agentskills.io/discovery/0.2.0/schema.json"

	// The skills client allows 10 seconds for both indexes, which wait for peers three times in all.
	wait = 2500 * time.Millisecond
)

// Index has a view.Func for each index, and for what each refers to.
type Index struct {
	*offer.Lister[[]file]
	digests *digests
}

// New returns the indexes of one node.
func New() Index {
	format := offer.Format[[]file]{Protocol: skill.AgentSkills, What: "Agent Skill", MaxName: maxName, Wait: wait, Offer: offerOf}
	return Index{offer.NewLister(format), newDigests()}
}

type index[Entry any] struct {
	Schema string  `json:"$schema,omitempty"`
	Skills []Entry `json:"skills"`
}

type archiveEntry struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	Description string `json:"description"`
	URL         string `json:"url"`
	Digest      string `json:"digest"`
}

type filesEntry struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Files       []string `json:"files"`
	Version     string   `json:"version"` // OpenCode fetches a skill again only if this changes
}

// Archives is the index of version 0.2.0.
func (x Index) Archives(ctx context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	list, err := x.List(ctx, r, request.Base)
	if err != nil {
		return view.Document{}, err
	}
	entries, whole := offer.Gather(ctx, wait, list.Offers, func(ctx context.Context, f folder) (archiveEntry, error) {
		if err := checkShared(ctx, r, f); err != nil {
			return archiveEntry{}, err
		}
		digest, err := x.digests.of(ctx, r, f)
		return archiveEntry{f.Name, "archive", descriptionOf(f), f.Name + "/skill.zip", "sha256:" + digest.String()}, err
	})
	return index[archiveEntry]{schema, entries}.document(whole)
}

// Archive is what an entry of version 0.2.0 refers to.
func (x Index) Archive(ctx context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	named, err := x.Named(ctx, r, request.Base, request.Vars["name"])
	if err != nil {
		return view.Document{}, err
	}
	digest, err := x.digests.of(ctx, r, named[0])
	archive := skill.File{SHA256: digest}
	for _, file := range named[0].Item {
		archive.Size += file.Size
	}
	read := func(ctx context.Context) ([]byte, error) {
		var data bytes.Buffer
		err := writeArchive(ctx, &data, r, named[0])
		return data.Bytes(), err
	}
	return view.Document{ContentType: "application/zip", File: archive, ReadFile: read}, err
}

// Files is the index of version 0.1.0.
func (x Index) Files(ctx context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	list, err := x.List(ctx, r, request.Base)
	if err != nil {
		return view.Document{}, err
	}
	listable := slices.DeleteFunc(slices.Clone(list.Offers), func(f folder) bool { return slices.ContainsFunc(f.Item, breaksClients) })
	entries, whole := offer.Gather(ctx, wait, listable, func(ctx context.Context, f folder) (filesEntry, error) {
		entry := filesEntry{Name: f.Name, Description: descriptionOf(f), Version: skill.Digest(f.Content).String()}
		for _, file := range f.Item {
			entry.Files = append(entry.Files, file.served)
		}
		return entry, checkShared(ctx, r, f)
	})
	return index[filesEntry]{"", entries}.document(whole)
}

// breaksClients tells a path that voids the index of version 0.1.0, or that its clients, which do not escape it, cannot ask for.
func breaksClients(f file) bool {
	return strings.Contains(f.served, "..") || strings.ContainsAny(f.served, "#%")
}

// File is what an entry of version 0.1.0 refers to.
func (x Index) File(ctx context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	named, err := x.Named(ctx, r, request.Base, request.Vars["name"])
	if err != nil {
		return view.Document{}, err
	}
	file, listed := fileAt(named[0], request.Vars["path"])
	if !listed {
		return view.Document{}, view.Errorf(http.StatusNotFound, "the skill has no such file")
	}
	return r.FileDocument(named[0].Skills[0], file.File), nil
}

func (body index[Entry]) document(whole bool) (view.Document, error) {
	if !whole {
		return view.Document{}, view.ErrIncomplete
	}
	write := func(_ context.Context, w io.Writer) (bool, error) { return true, json.MarshalWrite(w, body) }
	return view.Document{Write: write, NeverStream: true}, nil
}
