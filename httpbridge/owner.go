package httpbridge

import (
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/node"
)

func (b *bridge) getTokens(c *call) error {
	return b.sendJSON(c, http.StatusOK, map[string][]node.Token{"tokens": b.node.Tokens()})
}

type tokenRequest struct {
	Name    string `json:"name"`
	Publish string `json:"publish,omitempty"`
}

func (b *bridge) postToken(c *call) error {
	var request tokenRequest
	err := b.withBody(c, bodyLimit{4 << 10, "4 KiB"}, func(body []byte) error {
		if err := json.Unmarshal(body, &request, json.RejectUnknownMembers(true)); err != nil {
			const shape = `{"name": NAME, "publish": ID-PREFIX}`
			return invalid("", shape, string(body), "the body must be %s, where publish is optional: %v", shape, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	secret, err := b.node.AddToken(request.Name, request.Publish)
	if err != nil {
		return err
	}
	return b.sendJSON(c, http.StatusCreated, struct {
		tokenRequest
		Token string `json:"token"`
	}{request, secret})
}

func (b *bridge) deleteToken(c *call) error {
	if err := b.node.RevokeToken(strings.TrimPrefix(c.path, "/tokens/")); err != nil {
		return err
	}
	return b.sendNoContent(c)
}

func (b *bridge) getBackup(c *call) error {
	out := &archive{bridge: b, call: c}
	err := b.node.Backup(out)
	if err != nil && out.started {
		b.opts.Logger.Warn("a backup was cut short", "error", err)
		panic(http.ErrAbortHandler) // so that part of an archive cannot pass for the whole
	}
	return err
}

// archive holds its headers back until there is something to send, so that a failure before then is an ordinary error.
type archive struct {
	bridge  *bridge
	call    *call
	started bool
}

func (a *archive) Write(p []byte) (int, error) {
	if !a.started {
		a.started = true
		h := a.bridge.setHeaders(a.call)
		h.Set("Content-Type", "application/x-tar")
		h.Set("Content-Disposition", `attachment; filename="skillnode-backup.tar"`)
		h.Set("X-Accel-Buffering", "no") // or nginx would spool the secrets to its disk
	}
	return a.call.Write(p)
}
