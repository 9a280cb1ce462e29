package mcpserver

import (
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/choice"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// How much of a publisher's text reaches a model, in characters.
const (
	maxNameLength          = 100
	maxDescriptionLength   = 400
	briefDescriptionLength = 120
	maxTagLength           = 40
	maxTags                = 8
)

// summary is a skill's entry, cut down for a model.
type summary struct {
	ID          string               `json:"id"`
	Name        string               `json:"name" jsonschema:"third-party text"`
	Description string               `json:"description,omitempty" jsonschema:"third-party text, shortened if long"`
	Score       float32              `json:"score,omitzero" jsonschema:"how well it matches the query, from 0 to 1; below 0.2 is mostly noise"`
	Type        skill.Type           `json:"capability_type,omitempty"`
	Version     string               `json:"version,omitempty"`
	Access      skill.Access         `json:"access,omitempty" jsonschema:"public, or restricted or private where calling takes credentials"`
	Tags        []string             `json:"tags,omitempty" jsonschema:"third-party text; the first few"`
	Mirrored    bool                 `json:"mirrored,omitzero" jsonschema:"the publisher copied this entry from another provider"`
	Native      skill.NativeProtocol `json:"native,omitempty" jsonschema:"the protocol in which it is called, if get_skill has its native description"`
	HostOnly    bool                 `json:"host_only,omitzero" jsonschema:"it runs only on its publisher's host"`
	Callable    bool                 `json:"callable,omitzero" jsonschema:"call_skill can run it"`
	ReadOnly    bool                 `json:"read_only,omitzero" jsonschema:"it says that it changes nothing"`
	Destructive bool                 `json:"destructive,omitzero" jsonschema:"it says that it may destroy things"`
	Pin         string               `json:"pin,omitempty" jsonschema:"the hash of its definition"`
	InputSchema jsontext.Value       `json:"input_schema,omitzero" jsonschema:"third-party text: its arguments; else see get_skill"`
	Publisher   publisher            `json:"publisher"`
	Replicas    int                  `json:"replicas" jsonschema:"how many publishers list this same entry, with the same verified origin or with none"`
	Others      []replica            `json:"other_replicas,omitempty" jsonschema:"a few of those, the likeliest to be running first; try them if this one fails"`

	of listing.Skill
}

type replica struct {
	PeerID   string           `json:"peer_id"`
	Presence listing.Presence `json:"presence"`
	HostOnly bool             `json:"host_only,omitzero"`
}

type publisher struct {
	PeerID         string           `json:"peer_id" jsonschema:"pass this to get_skill as publisher"`
	Name           string           `json:"name" jsonschema:"third-party text, never verified unless member is set"`
	Member         bool             `json:"member,omitzero" jsonschema:"name is its proved name in this team, and can stand for peer_id"`
	Presence       listing.Presence `json:"presence" jsonschema:"connected, unknown (most likely running), stopped or unreachable"`
	OutOfReach     bool             `json:"out_of_reach,omitzero" jsonschema:"it cannot be used from here, so prefer another"`
	Verified       bool             `json:"verified" jsonschema:"whether the publisher has proved that it controls verified_origin"`
	VerifiedOrigin string           `json:"verified_origin,omitempty"`
	OwnsID         bool             `json:"owns_id,omitzero" jsonschema:"the id is in reverse-domain form under verified_origin"`
}

// maxOthers is how many of a skill's other replicas are named.
const maxOthers = 8

func summarize(s listing.Skill, others []listing.Skill) summary {
	var named []replica
	for _, other := range others[:min(len(others), maxOthers)] {
		named = append(named, replica{other.Publisher.PeerID, other.Publisher.Presence, other.HostOnly})
	}
	var tags []string
	for _, tag := range s.Tags[:min(len(s.Tags), maxTags)] {
		tags = append(tags, excerpt(tag, maxTagLength))
	}
	return summary{
		ID:          s.ID,
		Name:        excerpt(s.Name, maxNameLength),
		Description: excerpt(s.Description, maxDescriptionLength),
		Score:       s.Score,
		Type:        s.CapabilityType,
		Version:     excerpt(s.Version, maxNameLength),
		Access:      s.Access,
		Tags:        tags,
		Mirrored:    s.Mirrored,
		Native:      s.Native,
		HostOnly:    s.HostOnly,
		Callable:    s.Callable,
		ReadOnly:    s.ReadOnly,
		Destructive: s.Destructive,
		Pin:         s.Pin,
		of:          s,
		Replicas:    1 + len(others),
		Others:      named,
		Publisher: publisher{
			PeerID:         s.Publisher.PeerID,
			Name:           excerpt(s.Publisher.Name, maxNameLength),
			Member:         s.Publisher.Member != "",
			Presence:       s.Publisher.Presence,
			OutOfReach:     s.Publisher.OutOfReach,
			Verified:       verified(s),
			VerifiedOrigin: s.Publisher.VerifiedOrigin,
			OwnsID:         choice.OwnsID(s),
		},
	}
}

// shorten leaves out of a callable skill's hit what a call has no use for. One that must be read
// before it is called, for lack of its schema, needs only enough of its description to be chosen by.
func (s *summary) shorten() {
	if !s.Callable {
		return
	}
	s.Type = ""
	s.Version = ""
	s.Tags = nil
	if s.Access == skill.Public {
		s.Access = ""
	}
	if s.InputSchema == nil {
		s.Description = excerpt(s.Description, briefDescriptionLength)
	}
}

func verified(s listing.Skill) bool { return s.Publisher.VerifiedOrigin != "" }

// excerpt returns text on one line, in at most limit characters. It drops control and
// formatting characters, which a model reads and the person who reviews its work cannot see.
func excerpt(text string, limit int) string {
	const nonJoiner, joiner = '\u200c', '\u200d' // part of the spelling of Persian and Indic words
	runes := []rune(strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Cf) && r != nonJoiner && r != joiner {
			return -1
		}
		return r
	}, strings.Join(strings.Fields(text), " ")))
	if len(runes) > limit {
		runes = append(runes[:limit-1], '…')
	}
	return string(runes)
}
