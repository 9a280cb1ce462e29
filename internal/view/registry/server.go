package registry

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/view/offer"
	"github.com/skillnode/skillnode/skill"
)

const (
	serverSchema = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json"
	maxName      = 200
)

var (
	serverName = regexp.MustCompile(`^[a-zA-Z0-9.-]+/[a-zA-Z0-9._-]+$`)
	serverURL  = regexp.MustCompile(`^https?://\S+$`)
	hexDigest  = regexp.MustCompile(`^([a-f0-9]{64})?$`)
	iconSize   = regexp.MustCompile(`^(\d+x\d+|any)$`)
)

// server is a server.json. A publisher may put any object in a native description, and one that breaks
// the schema can make a client drop the whole page, so it is read into these types and written anew.
type server struct {
	Schema      string      `json:"$schema"`
	Name        string      `json:"name"`
	Title       string      `json:"title,omitempty"`
	Description string      `json:"description"`
	Version     string      `json:"version"`
	WebsiteURL  string      `json:"websiteUrl,omitempty"`
	Repository  repository  `json:"repository,omitzero"`
	Icons       []icon      `json:"icons,omitempty"`
	Remotes     []transport `json:"remotes,omitempty"`
	Packages    []pkg       `json:"packages,omitempty"`
}

type repository struct {
	URL       string `json:"url"`
	Source    string `json:"source"`
	ID        string `json:"id,omitempty"`
	Subfolder string `json:"subfolder,omitempty"`
}

type icon struct {
	Src      string   `json:"src"`
	MimeType string   `json:"mimeType,omitempty"`
	Sizes    []string `json:"sizes,omitempty"`
	Theme    string   `json:"theme,omitempty"`
}

type transport struct {
	Type      string           `json:"type"`
	URL       string           `json:"url,omitempty"`
	Headers   []input          `json:"headers,omitempty"`
	Variables map[string]input `json:"variables,omitempty"`
}

type pkg struct {
	RegistryType     string    `json:"registryType"`
	RegistryBaseURL  string    `json:"registryBaseUrl,omitempty"`
	Identifier       string    `json:"identifier"`
	Version          string    `json:"version,omitempty"`
	FileSHA256       string    `json:"fileSha256,omitempty"`
	RuntimeHint      string    `json:"runtimeHint,omitempty"`
	Transport        transport `json:"transport"`
	RuntimeArguments []input   `json:"runtimeArguments,omitempty"`
	PackageArguments []input   `json:"packageArguments,omitempty"`
	Environment      []input   `json:"environmentVariables,omitempty"`
}

// input is a header, a variable or an argument.
type input struct {
	Type        string           `json:"type,omitempty"`
	Name        string           `json:"name,omitempty"`
	Description string           `json:"description,omitempty"`
	IsRequired  bool             `json:"isRequired,omitzero"`
	IsSecret    bool             `json:"isSecret,omitzero"`
	IsRepeated  bool             `json:"isRepeated,omitzero"`
	Format      inputFormat      `json:"format,omitempty"`
	Value       string           `json:"value,omitempty"`
	ValueHint   string           `json:"valueHint,omitempty"`
	Default     string           `json:"default,omitempty"`
	Placeholder string           `json:"placeholder,omitempty"`
	Choices     []string         `json:"choices,omitempty"`
	Variables   map[string]input `json:"variables,omitempty"`
}

// inputFormat is empty in place of a format that the schema lacks.
type inputFormat string

func (f *inputFormat) UnmarshalText(text []byte) error {
	if oneOf(string(text), "string", "number", "boolean", "filepath") {
		*f = inputFormat(text)
	}
	return nil
}

// offerOf leaves out a server that has no valid name, or nothing to connect to or run.
func offerOf(native *skill.Native) (o offer.Offer[*server], ok bool) {
	s := new(server)
	if json.Unmarshal(native.Server, s) != nil {
		return o, false
	}
	s.conform()
	if !serverName.MatchString(s.Name) || len(s.Name) > maxName || len(s.Remotes)+len(s.Packages) == 0 {
		return o, false
	}
	anywhere := *s
	anywhere.Remotes = slices.Clone(s.Remotes)
	for i := range anywhere.Remotes {
		anywhere.Remotes[i].URL = ""
	}
	return offer.Offer[*server]{Name: s.Name, Version: s.Version, Content: s.digest(), Service: anywhere.digest(), Item: s}, true
}

func (s *server) digest() [sha256.Size]byte {
	text, _ := json.Marshal(s, json.Deterministic(true)) // it came from JSON
	return sha256.Sum256(text)
}

// conform supplies what the schema requires, and drops what it forbids.
func (s *server) conform() {
	s.Schema = serverSchema
	s.Title = fmt.Sprintf("%.100s", s.Title)
	s.Description = fmt.Sprintf("%.100s", cmp.Or(strings.TrimSpace(s.Description), "The MCP server "+cmp.Or(s.Title, s.Name)+"."))
	s.Version = fmt.Sprintf("%.255s", cmp.Or(s.Version, "1.0.0"))
	if !isURI(s.WebsiteURL) {
		s.WebsiteURL = ""
	}
	if !isURI(s.Repository.URL) {
		s.Repository = repository{}
	}
	for i, p := range s.Packages {
		if p.Version == "latest" { // which is what no version means
			s.Packages[i].Version = ""
		}
	}
	s.Icons, s.Remotes, s.Packages = keep(s.Icons, icon.valid), keep(s.Remotes, transport.validRemote), keep(s.Packages, pkg.valid)
}

func (i icon) valid() bool {
	return isURI(i.Src) && len(i.Src) <= 255 && all(i.Sizes, iconSize.MatchString) && oneOf(i.Theme, "", "light", "dark") &&
		oneOf(i.MimeType, "", "image/png", "image/jpeg", "image/jpg", "image/svg+xml", "image/webp")
}

func (t transport) validRemote() bool {
	return oneOf(t.Type, "streamable-http", "sse") && serverURL.MatchString(t.URL) && all(t.Headers, input.named)
}

func (p pkg) valid() bool {
	return p.RegistryType != "" && p.Identifier != "" && len(p.Version) <= 255 && hexDigest.MatchString(p.FileSHA256) &&
		(p.RegistryBaseURL == "" || isURI(p.RegistryBaseURL)) && (p.Transport.Type == "stdio" || p.Transport.validRemote()) &&
		all(p.Environment, input.named) && all(slices.Concat(p.RuntimeArguments, p.PackageArguments), input.validArgument)
}

func (in input) named() bool { return in.Name != "" }

func (in input) validArgument() bool {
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
