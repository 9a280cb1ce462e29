// Package serverjson is an MCP server as a registry describes it, by the schema of 2025-12-11.
package serverjson

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	schema = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json"
	// MaxName is the length of the longest name.
	MaxName = 200
)

var (
	name      = regexp.MustCompile(`^[a-zA-Z0-9.-]+/[a-zA-Z0-9._-]+$`)
	serverURL = regexp.MustCompile(`^https?://\S+$`)
	hexDigest = regexp.MustCompile(`^([a-f0-9]{64})?$`)
	iconSize  = regexp.MustCompile(`^(\d+x\d+|any)$`)
)

// A Server is a server.json.
type Server struct {
	Schema      string      `json:"$schema"`
	Name        string      `json:"name"`
	Title       string      `json:"title,omitempty"`
	Description string      `json:"description"`
	Version     string      `json:"version"`
	WebsiteURL  string      `json:"websiteUrl,omitempty"`
	Repository  Repository  `json:"repository,omitzero"`
	Icons       []Icon      `json:"icons,omitempty"`
	Remotes     []Transport `json:"remotes,omitempty"`
	Packages    []Package   `json:"packages,omitempty"`
}

// A Repository holds a server's source.
type Repository struct {
	URL       string `json:"url"`
	Source    string `json:"source"`
	ID        string `json:"id,omitempty"`
	Subfolder string `json:"subfolder,omitempty"`
}

// An Icon is a server's picture.
type Icon struct {
	Src      string   `json:"src"`
	MimeType string   `json:"mimeType,omitempty"`
	Sizes    []string `json:"sizes,omitempty"`
	Theme    string   `json:"theme,omitempty"`
}

// A TransportType is a way to speak MCP.
type TransportType string

// The transport types.
const (
	Streamable TransportType = "streamable-http"
	SSE        TransportType = "sse"
	Stdio      TransportType = "stdio"
)

// A Transport is that of a server that is running, or of a package once it is.
type Transport struct {
	Type      TransportType    `json:"type"`
	URL       string           `json:"url,omitempty"`
	Headers   []Input          `json:"headers,omitempty"`
	Variables map[string]Input `json:"variables,omitempty"`
}

// A Package is what a host runs to have its own server.
type Package struct {
	RegistryType     string    `json:"registryType"`
	RegistryBaseURL  string    `json:"registryBaseUrl,omitempty"`
	Identifier       string    `json:"identifier"`
	Version          string    `json:"version,omitempty"`
	FileSHA256       string    `json:"fileSha256,omitempty"`
	RuntimeHint      string    `json:"runtimeHint,omitempty"`
	Transport        Transport `json:"transport"`
	RuntimeArguments []Input   `json:"runtimeArguments,omitempty"`
	PackageArguments []Input   `json:"packageArguments,omitempty"`
	Environment      []Input   `json:"environmentVariables,omitempty"`
}

// An Input is a header, a variable or an argument.
type Input struct {
	Type        string           `json:"type,omitempty"`
	ValueHint   string           `json:"valueHint,omitempty"`
	Name        string           `json:"name,omitempty"`
	Description string           `json:"description,omitempty"`
	IsRequired  bool             `json:"isRequired,omitzero"`
	IsSecret    bool             `json:"isSecret,omitzero"`
	IsRepeated  bool             `json:"isRepeated,omitzero"`
	Format      Format           `json:"format,omitempty"`
	Value       string           `json:"value,omitempty"`
	Default     string           `json:"default,omitempty"`
	Placeholder string           `json:"placeholder,omitempty"`
	Choices     []string         `json:"choices,omitempty"`
	Variables   map[string]Input `json:"variables,omitempty"`

	// Optional says that its source has "isRequired": false. Most that leave that out mean a credential to be sent.
	Optional bool `json:"-"`
}

// Format is empty in place of a format that the schema lacks.
type Format string

// UnmarshalText implements encoding.TextUnmarshaler.
func (f *Format) UnmarshalText(text []byte) error {
	if oneOf(string(text), "string", "number", "boolean", "filepath") {
		*f = Format(text)
	}
	return nil
}

// IsName reports whether a server may have that name.
func IsName(text string) bool { return name.MatchString(text) && len(text) <= MaxName }

// Complete supplies what the schema requires, and cuts text to its limits.
func (s *Server) Complete() {
	s.Schema = schema
	s.Title = fmt.Sprintf("%.100s", s.Title)
	s.Description = fmt.Sprintf("%.100s", cmp.Or(strings.TrimSpace(s.Description), "The MCP server "+cmp.Or(s.Title, s.Name)+"."))
	s.Version = fmt.Sprintf("%.255s", cmp.Or(s.Version, "1.0.0"))
}

// Conform is Complete, and also drops what the schema forbids.
func (s *Server) Conform() {
	s.Complete()
	if !isURI(s.WebsiteURL) {
		s.WebsiteURL = ""
	}
	if !isURI(s.Repository.URL) {
		s.Repository = Repository{}
	}
	for i, p := range s.Packages {
		if p.Version == "latest" { // which is what no version means
			s.Packages[i].Version = ""
		}
	}
	s.Icons = keep(s.Icons, Icon.valid)
	s.Remotes = keep(s.Remotes, Transport.validRemote)
	s.Packages = keep(s.Packages, Package.valid)
}

func (i Icon) valid() bool {
	return isURI(i.Src) && len(i.Src) <= 255 && all(i.Sizes, iconSize.MatchString) && oneOf(i.Theme, "", "light", "dark") &&
		oneOf(i.MimeType, "", "image/png", "image/jpeg", "image/jpg", "image/svg+xml", "image/webp")
}

func (t Transport) validRemote() bool {
	return (t.Type == Streamable || t.Type == SSE) && serverURL.MatchString(t.URL) && all(t.Headers, Input.named)
}

func (p Package) valid() bool {
	return p.RegistryType != "" && p.Identifier != "" && len(p.Version) <= 255 && hexDigest.MatchString(p.FileSHA256) &&
		(p.RegistryBaseURL == "" || isURI(p.RegistryBaseURL)) && (p.Transport.Type == Stdio || p.Transport.validRemote()) &&
		all(p.Environment, Input.named) && all(slices.Concat(p.RuntimeArguments, p.PackageArguments), Input.validArgument)
}

func (in Input) named() bool { return in.Name != "" }

func (in Input) validArgument() bool {
	return in.Type == "named" && in.named() || in.Type == "positional" && in.Value+in.ValueHint != ""
}

func isURI(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.IsAbs() && u.String() == text
}

func oneOf(text string, choices ...string) bool { return slices.Contains(choices, text) }

func all[T any](items []T, valid func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !valid(item) })
}

func keep[T any](items []T, valid func(T) bool) []T {
	return slices.DeleteFunc(items, func(item T) bool { return !valid(item) })
}
