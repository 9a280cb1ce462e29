package httpbridge

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
)

// readRequest decodes a small JSON body, whose shape a refusal repeats.
func readRequest(c *call, into any, maxKiB int64, shape string) error {
	return withBody(c, maxKiB<<10, fmt.Sprint(maxKiB, " KiB"), func(body []byte) error {
		if err := json.Unmarshal(body, into, json.RejectUnknownMembers(true)); err != nil {
			return view.Invalid("", shape, string(body), "the body must be %s: %v", shape, err)
		}
		return nil
	})
}

func getApprovals(c *call) error {
	return c.sendJSON(http.StatusOK, view.RequestList{Waiting: c.node.Requests()})
}

func postApproval(c *call) error {
	var approval view.Approval
	if err := readRequest(c, &approval, 256, `{"names": [NAME, ...]}`); err != nil {
		return err
	}
	if err := c.node.Approve(approval.Names...); err != nil {
		return err
	}
	return c.sendNoContent()
}

func getTokens(c *call) error {
	return c.sendJSON(http.StatusOK, view.TokenList{Tokens: c.node.Tokens()})
}

func postToken(c *call) error {
	var request view.TokenRequest
	const shape = `{"name": NAME, "publish": ID-PREFIX, "call": true, "expires": "24h"}, where only name is required`
	if err := readRequest(c, &request, 4, shape); err != nil {
		return err
	}
	expires, err := parseExpires(request.Expires)
	if err != nil {
		return err
	}
	secret, err := c.node.IssueToken(node.TokenTerms{Name: request.Name, PublishPrefix: request.Publish, Call: request.Call, Expires: expires})
	if err != nil {
		return err
	}
	return c.sendJSON(http.StatusCreated, view.IssuedToken{TokenRequest: request, Token: secret})
}

func deleteToken(c *call) error {
	if err := c.node.RevokeToken(c.Vars["name"]); err != nil {
		return err
	}
	return c.sendNoContent()
}

func serveBackup(logger *slog.Logger) handler {
	return func(c *call) error {
		setHeaders := func() {
			h := c.setHeaders()
			h.Set("Content-Type", "application/x-tar")
			h.Set("Content-Disposition", `attachment; filename="skillnode-backup.tar"`)
			h.Set("X-Accel-Buffering", "no") // or nginx would spool the secrets to its disk
		}
		return c.sendStream(setHeaders, func(w io.Writer) error {
			err := c.node.Backup(w)
			if err != nil && c.paced {
				logger.Warn("a backup was cut short", "error", err)
			}
			return err
		})
	}
}
