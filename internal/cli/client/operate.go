package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/source"
)

// Status returns the node's state.
func (c *Client) Status(ctx context.Context) (view.Status, error) {
	var status view.Status
	err := c.call(ctx, http.MethodGet, "/status", nil, nil, &status)
	return status, err
}

// Readers says who can be the node's peer.
func (c *Client) Readers(ctx context.Context) (node.Audience, error) {
	status, err := c.Status(ctx)
	return status.Readers.Peers, err
}

// StatusJSON copies the body of GET /status to w.
func (c *Client) StatusJSON(ctx context.Context, w io.Writer) error {
	return c.download(ctx, "/status", nil, w)
}

// Network returns the summary of the network, with every node in it.
func (c *Client) Network(ctx context.Context) (view.Network, error) {
	var network view.Network
	err := c.call(ctx, http.MethodGet, "/network", url.Values{"nodes": {"all"}}, nil, &network)
	if err == nil && len(network.Nodes) == 0 { // it would list itself
		err = errors.New("the node runs a release that does not list its peers; upgrade it")
	}
	return network, err
}

// Tokens lists the issued tokens by name.
func (c *Client) Tokens(ctx context.Context) ([]node.Token, error) {
	var list view.TokenList
	err := c.call(ctx, http.MethodGet, "/tokens", nil, nil, &list)
	return list.Tokens, err
}

// IssueToken returns a new token; see node.Node.IssueToken.
func (c *Client) IssueToken(ctx context.Context, terms node.TokenTerms) (issued view.IssuedToken, err error) {
	request := view.TokenRequest{Name: terms.Name, Publish: terms.PublishPrefix, Call: terms.Call, Expires: durationText(terms.Expires)}
	err = c.send(ctx, http.MethodPost, "/tokens", request, &issued)
	return issued, err
}

// RevokeToken ends a token.
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodDelete, "/tokens/"+url.PathEscape(name), nil, nil, nil)
}

// Backup streams an archive of the node's own data, secrets included, to w. One that is cut short is an error.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	return c.download(ctx, "/backup", nil, w)
}

// Requests lists what waits for the owner's approval.
func (c *Client) Requests(ctx context.Context) ([]source.Request, error) {
	var list view.RequestList
	err := c.call(ctx, http.MethodGet, "/approvals", nil, nil, &list)
	return list.Waiting, err
}

// Approve grants those of some names; see node.Node.Approve.
func (c *Client) Approve(ctx context.Context, names []string) error {
	return c.send(ctx, http.MethodPost, "/approvals", view.Approval{Names: names}, nil)
}
