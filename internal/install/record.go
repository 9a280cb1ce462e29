package install

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

const recordFormat = 1

// A Record says which version of whose skill a folder is to hold. Its text is not safe to print raw.
// Those that the first releases wrote have no Member, Version or Manifest.
type Record struct {
	Format    int          `json:"version"`
	ID        string       `json:"id"`
	Publisher string       `json:"publisher"`       // a peer id
	Member    string       `json:"member,omitzero"` // the publisher's proved name in a team
	Version   string       `json:"skill_version,omitzero"`
	Manifest  skill.Digest `json:"manifest,omitzero"` // of the native description, as it was published
	Files     []skill.File `json:"files"`
}

// NewRecord returns the record of a listed skill that has this native description, and the name of its folder.
func NewRecord(s listing.Skill, native []byte) (r *Record, name string, err error) {
	manifest, _, err := skill.ParseNative(native)
	if err != nil {
		return nil, "", fmt.Errorf("%q cannot be installed: %w", s.ID, err)
	}
	if manifest.Protocol != skill.AgentSkills {
		return nil, "", fmt.Errorf("%q is not an Agent Skill", s.ID)
	}
	return &Record{
		Format: recordFormat, ID: s.ID, Publisher: s.Publisher.PeerID, Member: s.Publisher.Member,
		Version: s.Version, Manifest: sha256.Sum256(native), Files: manifest.Files,
	}, manifest.Name, nil
}

// IsFrom reports whether a node is the recorded publisher, or in a team another replica of the same member.
func (r *Record) IsFrom(p listing.Publisher) bool {
	return p.PeerID == r.Publisher || r.Member != "" && p.Member == r.Member
}

// readRecord returns nil if there is none. Whoever can commit to a repository can
// write a record, so it is held to the rules of a stranger's native description.
func readRecord(path, name string) (*Record, error) {
	data, err := skill.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		data, err = skill.Text(data)
	}
	if err != nil {
		return nil, fmt.Errorf("its record cannot be read: %w", err)
	}
	var r Record
	if err := json.Unmarshal(data, &r); err != nil || r.Format != recordFormat || r.ID == "" || r.Publisher == "" {
		return nil, fmt.Errorf("its record, %s, is damaged or from a later release", path)
	}
	manifest := skill.Native{Name: name, Files: r.Files}
	if err := manifest.CheckManifest(); err != nil {
		return nil, fmt.Errorf("its record, %s, is damaged: %w", path, err)
	}
	return &r, nil
}

func (r *Record) encode() ([]byte, error) {
	data, err := json.Marshal(r, jsontext.WithIndent("  "))
	return append(data, '\n'), err
}
