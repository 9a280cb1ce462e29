// Package proof makes and checks the proofs of protocol edition 1.0: detached
// Ed25519 signatures over a document's canonical JSON, by a key that the
// provider's origin lists.
package proof

import (
	"fmt"
	"maps"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gowebpki/jcs"

	"github.com/skillnode/skillnode/skill"
)

// object is a JSON object whose values stay as they were written.
type object map[string]jsontext.Value

// subject is a descriptor or an index, as far as proofs are concerned.
type subject struct {
	Protocol skill.Protocol  `json:"protocol"`
	Provider skill.Provider  `json:"provider"`
	Proof    *skill.Proof    `json:"proof"`
	Endpoint *skill.Endpoint `json:"endpoint"`
	Skills   []struct {
		DescriptorURL string `json:"descriptor_url"`
	} `json:"skills"`

	members object
}

func parseSubject(document []byte) (*subject, error) {
	text, err := skill.Text(document)
	if err != nil {
		return nil, err
	}
	var s subject
	if err := json.Unmarshal(text, &s); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &s.members); err != nil {
		return nil, err
	}
	return &s, nil
}

// checkURLs names the first URL that must be on origin and is not.
func (s *subject) checkURLs(origin string) error {
	if err := onOrigin(origin, s.Provider.URL); err != nil {
		return fmt.Errorf("/provider/url: %w", err)
	}
	if e := s.Endpoint; e != nil {
		for _, m := range []struct{ name, url string }{{"url", e.URL}, {"status_url", e.StatusURL}, {"result_url", e.ResultURL}} {
			if err := onOrigin(origin, m.url); m.url != "" && err != nil {
				return fmt.Errorf("/endpoint/%s: %w", m.name, err)
			}
		}
	}
	for i, entry := range s.Skills {
		if err := onOrigin(origin, entry.DescriptorURL); err != nil {
			return fmt.Errorf("/skills/%d/descriptor_url: %w", i, err)
		}
	}
	return nil
}

// payload returns the bytes that a proof signs.
func (s *subject) payload() ([]byte, error) {
	signed := maps.Clone(s.members)
	delete(signed, "proof")
	delete(signed, "signature")
	text, err := json.Marshal(signed)
	if err == nil {
		text, err = jcs.Transform(text)
	}
	if err != nil {
		return nil, fmt.Errorf("the document has no canonical form: %w", err)
	}
	return text, nil
}
