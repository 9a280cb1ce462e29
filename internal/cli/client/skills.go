package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/internal/view/ssp"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// maxDocumentSize has room for a proof.
const maxDocumentSize = 2 * skill.MaxDescriptorSize

// Find implements view.Reader.
func (c *Client) Find(ctx context.Context, q node.Query) (node.Result, error) {
	var page ssp.Page
	err := c.call(ctx, http.MethodGet, "/skills", parameters(q, "publisher,details"), nil, &page)
	result := node.Result{Total: page.Total, NextCursor: page.NextCursor, Complete: page.Complete}
	return result.WithSkills(len(page.Skills), func(i int) node.Skill { return page.Skills[i] }), err
}

// FindJSON streams the body of GET /skills?expand=publisher to w.
func (c *Client) FindJSON(ctx context.Context, q node.Query, w io.Writer) error {
	return c.download(ctx, "/skills", parameters(q, "publisher"), w)
}

// FindDetailsJSON is FindJSON with expand=details too.
func (c *Client) FindDetailsJSON(ctx context.Context, q node.Query, w io.Writer) error {
	return c.download(ctx, "/skills", parameters(q, "publisher,details"), w)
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

// Descriptor implements view.Reader.
func (c *Client) Descriptor(ctx context.Context, s node.Skill) ([]byte, error) {
	return c.readBlob(ctx, s, "descriptor.json", maxDocumentSize)
}

// Native implements view.Reader.
func (c *Client) Native(ctx context.Context, s node.Skill) ([]byte, error) {
	if s.Native == "" {
		return nil, fmt.Errorf("%q %w", s.ID, node.ErrNoNative)
	}
	return c.readBlob(ctx, s, "native.json", maxDocumentSize)
}

// File implements view.Reader.
func (c *Client) File(ctx context.Context, s node.Skill, path string) ([]byte, error) {
	if err := skill.CheckFilePath(path); err != nil {
		return nil, err
	}
	return c.readBlob(ctx, s, view.FilePath(path), skill.MaxSkillBytes)
}

// FileWithHash implements view.Reader.
func (c *Client) FileWithHash(ctx context.Context, s node.Skill, hash skill.Digest) ([]byte, error) {
	return c.readBlob(ctx, s, view.HashPath(hash), skill.MaxSkillBytes)
}

func (c *Client) readBlob(ctx context.Context, s node.Skill, name string, limit int) ([]byte, error) {
	path := "/peers/" + url.PathEscape(s.Publisher.PeerID) + "/skills/" + url.PathEscape(s.ID) + "/" + name
	answer, err := c.open(ctx, http.MethodGet, path, nil, nil)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	var data bytes.Buffer
	data.Grow(int(min(answer.ContentLength, int64(limit))) + bytes.MinRead)
	_, err = data.ReadFrom(io.LimitReader(answer.Body, int64(limit)+1))
	if data.Len() > limit {
		return nil, fmt.Errorf("the %s of %q is %w: the limit is %d MiB", name, s.ID, skill.ErrTooLarge, limit>>20)
	}
	return data.Bytes(), err
}

// Check implements view.Reader. Nothing is known of a publisher that the bridge no longer lists.
func (c *Client) Check(ctx context.Context, peerID string) (node.Presence, error) {
	var body view.Presence
	err := c.call(ctx, http.MethodGet, "/peers/"+url.PathEscape(peerID)+"/presence", nil, nil, &body)
	if refused, ok := errors.AsType[*Error](err); ok && refused.Status == http.StatusNotFound {
		return node.Unknown, nil
	}
	return body.Presence, err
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
