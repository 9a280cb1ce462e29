package httpbridge

import (
	"net/http"
	"time"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
)

func getMembers(c *call) error {
	members, err := c.node.Members()
	if err != nil {
		return err
	}
	return c.sendJSON(http.StatusOK, view.MemberList{Members: members})
}

func postMember(c *call) error {
	var request view.InvitationRequest
	const shape = `{"name": NAME, "groups": [GROUP, ...], "reusable": true, "expires": "24h"}, where only name is required`
	if err := readRequest(c, &request, 4, shape); err != nil {
		return err
	}
	expires, err := parseExpires(request.Expires)
	if err != nil {
		return err
	}
	ticket, err := c.node.Invite(node.Invitation{Name: request.Name, Groups: request.Groups, Reusable: request.Reusable, Expires: expires})
	if err != nil {
		return err
	}
	return c.sendJSON(http.StatusCreated, ticket)
}

// parseExpires returns zero for none.
func parseExpires(text string) (time.Duration, error) {
	expires, err := time.ParseDuration(text)
	if text != "" && (err != nil || expires <= 0) {
		return 0, view.Invalid("/expires", "a duration", text, "expires must be a positive duration with a unit, such as 90s or 24h")
	}
	return expires, nil
}

func deleteMember(c *call) error {
	if err := c.node.RemoveMember(c.Vars["name"]); err != nil {
		return err
	}
	return c.sendNoContent()
}

func putGroups(c *call) error {
	var request view.GroupList
	if err := readRequest(c, &request, 4, `{"groups": [GROUP, ...]}`); err != nil {
		return err
	}
	if err := c.node.SetGroups(c.Vars["name"], request.Groups...); err != nil {
		return err
	}
	return c.sendNoContent()
}

func deleteTeam(c *call) error {
	stays, err := c.node.Leave(c.r.Context())
	if err != nil {
		return err
	}
	return c.sendJSON(http.StatusOK, view.Departure{StaysInRoster: stays})
}
