package skill

import (
	"net/netip"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Descriptor is a Skill Descriptor: all that a consumer needs to call one skill.
//
// One that was parsed remembers its text, so that [Encode] can keep the members
// that have no field here.
type Descriptor struct {
	Protocol         Protocol    `json:"protocol"`
	ID               string      `json:"id"`
	Name             string      `json:"name"`
	Version          string      `json:"version"` // SemVer
	CapabilityType   Type        `json:"capability_type"`
	Description      string      `json:"description"`
	Provider         Provider    `json:"provider"`
	Endpoint         Endpoint    `json:"endpoint"`
	Inputs           []Parameter `json:"inputs"`
	Output           Output      `json:"output"`
	Auth             Auth        `json:"auth"`
	Access           Access      `json:"access"`
	Tags             []string    `json:"tags,omitzero"`
	DocumentationURL string      `json:"documentation_url,omitzero"`
	CreatedAt        string      `json:"created_at,omitzero"`     // ISO 8601
	UpdatedAt        string      `json:"updated_at,omitzero"`     // ISO 8601
	ExecutionMode    string      `json:"execution_mode,omitzero"` // automated or human_in_the_loop
	Proof            *Proof      `json:"proof,omitzero"`

	parsed []byte
}

// Endpoint says where and how a skill is called. Its URLs may hold {templates}.
type Endpoint struct {
	URL         string `json:"url"`
	Method      string `json:"method"` // GET, POST, PUT or DELETE
	ContentType string `json:"content_type,omitzero"`
	StatusURL   string `json:"status_url,omitzero"` // holds {execution_id}
	ResultURL   string `json:"result_url,omitzero"` // in BaseEdition, holds {execution_id}
	TimeoutMS   int64  `json:"timeout_ms,omitzero"`
	Retry       *Retry `json:"retry,omitzero"`
}

// HostOnly reports whether the endpoint can be reached only on the host that publishes it: it is
// a command (stdio:NAME), or its host is a loopback or wildcard address.
func (e Endpoint) HostOnly() bool {
	u, err := url.Parse(urlVariable.ReplaceAllLiteralString(e.URL, "1"))
	if err != nil {
		return false
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	ip, _ := netip.ParseAddr(host) // a name gives the zero address, which is neither
	return u.Scheme == "stdio" || host == "localhost" || strings.HasSuffix(host, ".localhost") || ip.IsLoopback() || ip.IsUnspecified()
}

// Retry is how a consumer should repeat a failed call.
type Retry struct {
	MaxAttempts int64 `json:"max_attempts"`
	BackoffMS   int64 `json:"backoff_ms"`
}

// Parameter is one input of a skill, or of its custom authentication.
type Parameter struct {
	Name        string         `json:"name"`
	Type        string         `json:"type"` // a JSON Schema type, or in SignedEdition any string
	Description string         `json:"description"`
	Required    bool           `json:"required"`
	Default     jsontext.Value `json:"default,omitzero"`
	Schema      jsontext.Value `json:"schema,omitzero"`
}

// Output describes what a call returns.
type Output struct {
	ContentType string         `json:"content_type"`
	Schema      jsontext.Value `json:"schema,omitzero"`
	Description string         `json:"description,omitzero"`
}

// Auth says how a consumer authenticates to the endpoint.
type Auth struct {
	Type        string      `json:"type"` // api_key, oauth2, custom or none
	Description string      `json:"description,omitzero"`
	Header      string      `json:"header,omitzero"`
	OAuth2      *OAuth2     `json:"oauth2,omitzero"`
	Custom      *CustomAuth `json:"custom,omitzero"`
}

// OAuth2 holds the details of Auth type oauth2.
type OAuth2 struct {
	AuthorizationURL string            `json:"authorization_url"`
	TokenURL         string            `json:"token_url"`
	Scopes           map[string]string `json:"scopes"` // name to description
}

// CustomAuth holds the details of Auth type custom.
type CustomAuth struct {
	Instructions string      `json:"instructions"`
	Parameters   []Parameter `json:"parameters"`
}

func (d *Descriptor) parsedJSON() []byte { return d.parsed }

// Entry returns the descriptor as an index lists it. DescriptorURL is left
// empty, since only whoever serves the descriptor knows it.
func (d *Descriptor) Entry() Entry {
	return Entry{
		ID:             d.ID,
		Name:           d.Name,
		CapabilityType: d.CapabilityType,
		Description:    d.Description,
		Access:         d.Access,
		Version:        d.Version,
	}
}
