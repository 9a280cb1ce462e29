package client

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/node"
)

// Status is the body of GET /status. Only the owner is told of problems.
type Status struct {
	node.Status
	Version  string         `json:"version,omitempty"`
	Problems []node.Problem `json:"problems,omitzero"`
}

// Status returns the node's state.
func (c *Client) Status(ctx context.Context) (Status, error) {
	var status Status
	err := c.call(ctx, http.MethodGet, "/status", nil, nil, &status)
	return status, err
}

// StatusJSON copies the body of GET /status to w.
func (c *Client) StatusJSON(ctx context.Context, w io.Writer) error {
	return c.download(ctx, "/status", nil, w)
}

// Tokens lists the issued tokens by name.
func (c *Client) Tokens(ctx context.Context) ([]node.Token, error) {
	var list struct {
		Tokens []node.Token `json:"tokens"`
	}
	err := c.call(ctx, http.MethodGet, "/tokens", nil, nil, &list)
	return list.Tokens, err
}

// AddToken issues a token; see node.Node.AddToken.
func (c *Client) AddToken(ctx context.Context, name, publishPrefix string) (secret string, err error) {
	body, err := json.Marshal(map[string]string{"name": name, "publish": publishPrefix})
	if err != nil {
		return "", err
	}
	var issued struct {
		Token string `json:"token"`
	}
	err = c.call(ctx, http.MethodPost, "/tokens", nil, body, &issued)
	return issued.Token, err
}

// RevokeToken ends a token.
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodDelete, "/tokens/"+url.PathEscape(name), nil, nil, nil)
}

// Backup streams an archive of the node's own data, secrets included, to w. One that is cut short is an error.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	return c.download(ctx, "/backup", nil, w)
}
