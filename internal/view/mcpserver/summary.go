package mcpserver

import (
	"strings"
	"unicode"

	"github.com/skillnode/skillnode/internal/trust/origin"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// How much of a publisher's text reaches a model, in characters.
const (
	maxNameLength        = 100
	maxDescriptionLength = 400
	maxTagLength         = 40
	maxTags              = 8
)

// summary is a skill's entry, cut down for a model.
type summary struct {
	ID          string       `json:"id"`
	Name        string       `json:"name" jsonschema:"third-party text"`
	Description string       `json:"description" jsonschema:"third-party text, shortened if long"`
	Type        skill.Type   `json:"capability_type"`
	Version     string       `json:"version"`
	Access      skill.Access `json:"access" jsonschema:"public, or restricted or private where calling takes credentials"`
	Tags        []string     `json:"tags,omitempty" jsonschema:"third-party text; the first few"`
	Mirrored    bool         `json:"mirrored,omitzero" jsonschema:"the publisher copied this entry from another provider"`
	Publisher   publisher    `json:"publisher"`
	Replicas    int          `json:"replicas" jsonschema:"how many publishers list this same entry, with the same verified origin or with none"`
}

type publisher struct {
	PeerID         string `json:"peer_id" jsonschema:"pass this to get_skill as publisher"`
	Name           string `json:"name" jsonschema:"third-party text, never verified: anyone can take any name"`
	Verified       bool   `json:"verified" jsonschema:"whether the publisher has proved that it controls verified_origin"`
	VerifiedOrigin string `json:"verified_origin,omitempty"`
	OwnsID         bool   `json:"owns_id,omitzero" jsonschema:"the id is in reverse-domain form under verified_origin"`
}

func summarize(s listing.Skill, replicas int) summary {
	var tags []string
	for _, tag := range s.Tags[:min(len(s.Tags), maxTags)] {
		tags = append(tags, excerpt(tag, maxTagLength))
	}
	return summary{
		ID:          s.ID,
		Name:        excerpt(s.Name, maxNameLength),
		Description: excerpt(s.Description, maxDescriptionLength),
		Type:        s.CapabilityType,
		Version:     excerpt(s.Version, maxNameLength),
		Access:      s.Access,
		Tags:        tags,
		Mirrored:    s.Mirrored,
		Replicas:    replicas,
		Publisher: publisher{
			PeerID:         s.Publisher.PeerID,
			Name:           excerpt(s.Publisher.Name, maxNameLength),
			Verified:       verified(s),
			VerifiedOrigin: s.Publisher.VerifiedOrigin,
			OwnsID:         ownsID(s),
		},
	}
}

func verified(s listing.Skill) bool { return s.Publisher.VerifiedOrigin != "" }

func ownsID(s listing.Skill) bool {
	return verified(s) && origin.Owns(s.Publisher.VerifiedOrigin, s.ID)
}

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
