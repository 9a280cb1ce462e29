package httpbridge

import (
	"io"
	"log/slog"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/view"
)

func getTokens(c *call) error {
	return c.sendJSON(http.StatusOK, view.TokenList{Tokens: c.node.Tokens()})
}

func postToken(c *call) error {
	var request view.TokenRequest
	err := withBody(c, 4<<10, "4 KiB", func(body []byte) error {
		if err := json.Unmarshal(body, &request, json.RejectUnknownMembers(true)); err != nil {
			const shape = `{"name": NAME, "publish": ID-PREFIX}`
			return view.Invalid("", shape, string(body), "the body must be %s, where publish is optional: %v", shape, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	secret, err := c.node.AddToken(request.Name, request.Publish)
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
