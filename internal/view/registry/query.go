package registry

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/view"
)

// The sizes of a page are those of the official registry.
const (
	defaultLimit = 30
	maxLimit     = 100
)

// query is a request for a page. A cursor is all of one but its limit, since VS Code asks for later pages without the search.
type query struct {
	Search  string    `json:"s,omitzero"`
	Version string    `json:"v,omitzero"`
	Since   time.Time `json:"u,omitzero"`
	// The page starts Offset servers after the first whose name is not before From. A search has no From, as its order is by rank.
	From   string `json:"f,omitzero"`
	Offset uint   `json:"k,omitzero"`

	limit int
}

// parseQuery ignores parameters that it does not know, since clients add their own.
func parseQuery(raw string) (q query, err error) {
	p, _ := url.ParseQuery(raw)
	q = query{Search: strings.TrimSpace(strings.ToValidUTF8(p.Get("search"), "")), Version: strings.ToValidUTF8(p.Get("version"), "")}
	if since := p.Get("updated_since"); since != "" {
		q.Since, err = time.Parse(time.RFC3339, strings.Replace(since, " ", "+", 1)) // an offset's sign is often left unescaped
		if err != nil {
			return q, view.Errorf(http.StatusBadRequest, "updated_since is %.80q, and must be a time such as 2026-01-31T12:00:00Z", since)
		}
	}
	if cursor := p.Get("cursor"); cursor != "" {
		q = query{}
		text, err := base64.RawURLEncoding.DecodeString(cursor)
		if err != nil || json.Unmarshal(text, &q) != nil {
			return q, view.Errorf(http.StatusBadRequest, "cursor must be the nextCursor of an earlier page")
		}
	}
	q.limit = defaultLimit
	if limit := p.Get("limit"); limit != "" {
		q.limit, err = strconv.Atoi(limit)
		if err != nil || q.limit < 1 {
			return q, view.Errorf(http.StatusBadRequest, "limit is %.80q, and must be a whole number from 1 up", limit)
		}
	}
	q.limit = min(q.limit, maxLimit)
	return q, nil
}

// page returns the query's part of all that match it, and the cursor of the next part, if there is one.
func (q query) page(matches []item) (page []item, next string) {
	start := 0
	for start < len(matches) && matches[start].Server.Name < q.From {
		start++
	}
	start += int(min(q.Offset, uint(len(matches)-start)))
	end := start + q.limit
	if end >= len(matches) {
		return matches[start:], ""
	}
	q.Offset = uint(end)
	if q.Search == "" {
		q.From = matches[end].Server.Name
		q.Offset -= uint(slices.IndexFunc(matches, func(m item) bool { return m.Server.Name == q.From }))
	}
	text, _ := json.Marshal(q) // its text is UTF-8, and its time was parsed
	return matches[start:end], base64.RawURLEncoding.EncodeToString(text)
}
