// Package registry is the view of the MCP Registry API v0.1, for reading. Its unit is a server, which may stand for many skills.
package registry

import (
	"cmp"
	"context"
	_ "embed"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/internal/view/offer"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

const latest = "latest"

// Registry has a view.Func for each of the API's routes.
type Registry struct{ *offer.Lister[*server] }

// New returns the registry of one node.
func New() Registry {
	return Registry{offer.NewLister(offer.Format[*server]{
		Protocol: skill.MCP, What: "MCP server", MaxName: maxName, Wait: 8 * time.Second, Offer: offerOf,
	})}
}

type page struct {
	Servers  []item `json:"servers"`
	Metadata struct {
		Count      int    `json:"count"`
		NextCursor string `json:"nextCursor,omitempty"`
	} `json:"metadata"`
}

type item struct {
	Server server `json:"server"`
	Meta   struct {
		Official official `json:"io.modelcontextprotocol.registry/official"`
	} `json:"_meta"`
}

type official struct {
	Status      string    `json:"status"`
	PublishedAt time.Time `json:"publishedAt"`
	UpdatedAt   time.Time `json:"updatedAt"`
	IsLatest    bool      `json:"isLatest"`
}

// Refusal returns the API's body for e.
func Refusal(e *view.Error) any { return map[string]string{"error": e.Message} }

// Servers lists and searches.
func (g Registry) Servers(ctx context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	q, err := parseQuery(request.Query)
	if err != nil {
		return view.Document{}, err
	}
	list, err := g.List(ctx, r, request.Base)
	if err != nil {
		return view.Document{}, err
	}
	write := func(ctx context.Context, w io.Writer) (reusable bool, err error) {
		offers := list.Offers
		if q.Search != "" {
			ranked, whole, err := r.Under(ctx, request.Base, skill.MCP, q.Search)
			if err != nil || !whole {
				return false, cmp.Or[error](err, view.ErrIncomplete)
			}
			offers = search(offers, q.Search, ranked)
		}
		matches := slices.DeleteFunc(itemsOf(r, offers), func(it item) bool {
			return !it.hasVersion(cmp.Or(q.Version, it.Server.Version)) || it.Meta.Official.UpdatedAt.Before(q.Since)
		})
		var body page
		body.Servers, body.Metadata.NextCursor = q.page(matches)
		body.Metadata.Count = len(body.Servers)
		return true, json.MarshalWrite(w, body, json.Deterministic(true))
	}
	return view.Document{Write: write, DependsOn: listing.Publishers}, nil
}

// Versions lists the versions of one server.
func (g Registry) Versions(ctx context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	offers, err := g.Named(ctx, r, request.Base, request.Vars["name"])
	if err != nil {
		return view.Document{}, err
	}
	body := page{Servers: itemsOf(r, offers)}
	body.Metadata.Count = len(body.Servers)
	return document(body)
}

// Version is one version of one server.
func (g Registry) Version(ctx context.Context, r *view.NodeReader, request view.Request) (view.Document, error) {
	offers, err := g.Named(ctx, r, request.Base, request.Vars["name"])
	if err != nil {
		return view.Document{}, err
	}
	for _, it := range itemsOf(r, offers) {
		if it.hasVersion(request.Vars["version"]) {
			return document(it)
		}
	}
	return view.Document{}, view.Errorf(http.StatusNotFound, "the server has no such version here")
}

func document(body any) (view.Document, error) {
	text, err := json.Marshal(body, json.Deterministic(true))
	return view.Document{Body: text}, err
}

// itemsOf takes offers in which the versions of a server are together, newest first.
// The network dates only a publisher's whole list, so an item has the time at which that was last signed.
func itemsOf(r *view.NodeReader, offers []offer.Offer[*server]) (items []item) {
	for i, o := range offers {
		s, listed := r.Renewed(o.Skills[0]) // as the offer may be older than a renewal
		if !listed {
			continue
		}
		it := item{Server: *o.Item}
		it.Server.Name = o.Name
		it.Meta.Official = official{"active", s.Publisher.RenewedAt, s.Publisher.RenewedAt, i == 0 || offers[i-1].Name != o.Name}
		if slices.Contains(s.Tags, "deprecated") && s.CapabilityType != skill.Plugin { // a tool's tags have its name
			it.Meta.Official.Status = "deprecated"
		}
		items = append(items, it)
	}
	return items
}

func (it item) hasVersion(version string) bool {
	return version == it.Server.Version || version == latest && it.Meta.Official.IsLatest
}

// search returns the servers that have the text in their name, and then those with a skill that matches it. Each group is by its best skill.
func search(offers []offer.Offer[*server], text string, ranked []listing.Skill) []offer.Offer[*server] {
	position := make(map[listing.Ref]int, len(ranked))
	for i, s := range ranked {
		position[s.Ref()] = i
	}
	unmatched, rank := len(ranked), map[string]int{}
	for _, o := range offers {
		best := unmatched
		for _, s := range o.Skills {
			if i, matches := position[s.Ref()]; matches {
				best = min(best, i)
			}
		}
		if strings.Contains(strings.ToLower(o.Name), strings.ToLower(text)) {
			best -= unmatched + 1
		}
		if other, seen := rank[o.Name]; !seen || best < other {
			rank[o.Name] = best
		}
	}
	found := slices.DeleteFunc(slices.Clone(offers), func(o offer.Offer[*server]) bool { return rank[o.Name] == unmatched })
	slices.SortStableFunc(found, func(a, b offer.Offer[*server]) int { return rank[a.Name] - rank[b.Name] })
	return found
}

//go:embed openapi.yaml
var openAPI []byte

// OpenAPI names the API, in the words that ToolHive looks for before it uses a registry.
func OpenAPI(context.Context, *view.NodeReader, view.Request) (view.Document, error) {
	return view.Document{ContentType: "application/yaml", Body: openAPI}, nil
}
