package client

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// Skill is an entry with its publisher and details; see node.Skill. Its DescriptorURL is always set.
type Skill struct {
	skill.Entry
	Publisher node.Publisher `json:"publisher"`
	Tags      []string       `json:"tags"`
	Edition   skill.Edition  `json:"edition"`
	Link      bool           `json:"link"`
	Signed    bool           `json:"signed"`
	Mirrored  bool           `json:"mirrored"`
}

// Result is one page of an answer; see node.Result.
type Result struct {
	Skills     []Skill `json:"skills"`
	Total      int     `json:"total"`
	Complete   bool    `json:"complete"`
	NextCursor string  `json:"next_cursor,omitempty"`
}

// Find lists skills across the network. It ignores q.Private, since the token decides.
func (c *Client) Find(ctx context.Context, q node.Query) (Result, error) {
	var result Result
	err := c.call(ctx, http.MethodGet, "/skills", parameters(q, "publisher,details"), nil, &result)
	return result, err
}

// FindJSON streams the body of GET /skills?expand=publisher to w.
func (c *Client) FindJSON(ctx context.Context, q node.Query, w io.Writer) error {
	return c.download(ctx, "/skills", parameters(q, "publisher"), w)
}

func parameters(q node.Query, expand string) url.Values {
	values := url.Values{
		"type": {string(q.Type)}, "id": {q.ID}, "q": {q.Text}, "tag": {q.Tag},
		"publisher": {q.Publisher}, "cursor": {q.Cursor}, "expand": {expand},
	}
	maps.DeleteFunc(values, func(_ string, value []string) bool { return value[0] == "" })
	if q.Verified {
		values.Set("verified", "true")
	}
	if q.Limit != 0 {
		values.Set("limit", strconv.Itoa(q.Limit))
	}
	return values
}

// Descriptor returns a descriptor as it was published. An empty publisher means the bridge's own node.
// For a link the error has status 404 and names the URL.
func (c *Client) Descriptor(ctx context.Context, publisher, id string) ([]byte, error) {
	path := node.DescriptorPath(id)
	if publisher != "" {
		path = "/peers/" + url.PathEscape(publisher) + path
	}
	answer, err := c.open(ctx, http.MethodGet, path, nil, nil)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	const limit = 2 * skill.MaxDescriptorSize // with room for a proof
	data, err := io.ReadAll(io.LimitReader(answer, limit+1))
	if len(data) > limit {
		return nil, fmt.Errorf("the descriptor of %q is %w: the limit is 1 MiB", id, skill.ErrTooLarge)
	}
	return data, err
}

// Publish stores a descriptor, or an index whose only entry has that id. A lease of zero never ends.
func (c *Client) Publish(ctx context.Context, id string, body []byte, lease time.Duration) error {
	query := url.Values{}
	if lease != 0 {
		query.Set("lease", lease.String())
	}
	return c.call(ctx, http.MethodPut, "/skills/"+url.PathEscape(id), query, body, nil)
}

// Withdraw removes a skill that Publish stored.
func (c *Client) Withdraw(ctx context.Context, id string) error {
	return c.call(ctx, http.MethodDelete, "/skills/"+url.PathEscape(id), nil, nil, nil)
}
