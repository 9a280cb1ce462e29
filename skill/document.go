// Package skill reads, checks and writes the documents of the Skill Sharing
// Protocol: a [Descriptor], which says how to call one skill, and an [Index],
// which lists a provider's skills.
//
// The protocol has two editions, and a document's protocol version chooses
// between them; see [Protocol.Edition]. Member names are case-exact and none
// may repeat, so that no two readers can disagree on whether a skill is private.
package skill

import "strings"

// IndexPath is where a provider serves its [Index].
const IndexPath = "/.well-known/skill-sharing"

// Document is a *Descriptor or an *Index.
type Document interface {
	// parsedJSON returns the compact text that the document came from, if any.
	parsedJSON() []byte
}

// Protocol says which version of the protocol a document follows.
type Protocol struct {
	Version      string `json:"version"`
	ChangelogURL string `json:"changelog_url,omitzero"`
}

// Edition returns SignedEdition for a version spelled MAJOR.MINOR, and
// BaseEdition for any other.
func (p Protocol) Edition() Edition {
	if strings.Count(p.Version, ".") == 1 {
		return SignedEdition
	}
	return BaseEdition
}

// Provider is whoever offers a skill, in its own unverified words.
type Provider struct {
	Name    string `json:"name"`
	URL     string `json:"url,omitzero"`
	Contact string `json:"contact,omitzero"`
	FayID   string `json:"fay_id,omitzero"`
}

// Proof is a provider's signature over a document. Parsing checks only its shape.
type Proof struct {
	Alg       string `json:"alg"`
	KeyID     string `json:"kid"`
	IssuedAt  string `json:"issued_at"`
	ExpiresAt string `json:"expires_at"`
	JWS       string `json:"jws"`
}

// Entry is a skill as an index or a registry lists it.
type Entry struct {
	ID             string `json:"id"`
	Name           string `json:"name"`
	CapabilityType Type   `json:"capability_type"`
	Description    string `json:"description"`
	DescriptorURL  string `json:"descriptor_url"`
	Access         Access `json:"access"`
	Version        string `json:"version"`
}

// Index is a Skill Index: the skills of one provider.
type Index struct {
	Protocol Protocol `json:"protocol"`
	Provider Provider `json:"provider"`
	Skills   []Entry  `json:"skills"`
	Proof    *Proof   `json:"proof,omitzero"`

	parsed []byte
}

func (x *Index) parsedJSON() []byte { return x.parsed }
