package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
)

// Invite returns a ticket; see node.Node.Invite.
func (c *Client) Invite(ctx context.Context, in node.Invitation) (ticket node.Ticket, err error) {
	request := view.InvitationRequest{Name: in.Name, Groups: in.Groups, Reusable: in.Reusable, Expires: durationText(in.Expires)}
	err = c.send(ctx, http.MethodPost, "/members", request, &ticket)
	return ticket, err
}

func durationText(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return d.String()
}

// Members lists all that were ever invited.
func (c *Client) Members(ctx context.Context) ([]node.Member, error) {
	var list view.MemberList
	err := c.call(ctx, http.MethodGet, "/members", nil, nil, &list)
	return list.Members, err
}

// RemoveMember shuts a member out for good.
func (c *Client) RemoveMember(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodDelete, "/members/"+url.PathEscape(name), nil, nil, nil)
}

// SetGroups replaces a member's groups.
func (c *Client) SetGroups(ctx context.Context, name string, groups []string) error {
	return c.send(ctx, http.MethodPut, "/members/"+url.PathEscape(name)+"/groups", view.GroupList{Groups: groups}, nil)
}

// Leave takes the node out of its team; see node.Node.Leave.
func (c *Client) Leave(ctx context.Context) (left view.Departure, err error) {
	err = c.call(ctx, http.MethodDelete, "/team", nil, nil, &left)
	return left, err
}

// Log calls visit with each event of the audit log that a query selects, oldest first.
func (c *Client) Log(ctx context.Context, q node.LogQuery, visit func(node.LogEntry) error) error {
	query := url.Values{}
	for name, value := range map[string]string{"id": q.ID, "member": q.Member} {
		if value != "" {
			query.Set(name, value)
		}
	}
	if !q.Since.IsZero() {
		query.Set("since", q.Since.UTC().Format(time.RFC3339Nano))
	}
	answer, err := c.open(ctx, http.MethodGet, "/log", query, nil)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	for lines := jsontext.NewDecoder(answer.Body); ; {
		var e node.LogEntry
		if err := json.UnmarshalDecode(lines, &e); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := visit(e); err != nil {
			return err
		}
	}
}
