package mirror

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/skillnode/skillnode/internal/trust/proof"
	"github.com/skillnode/skillnode/skill"
)

// indexURL returns the URL of the index that an origin, a base path or a full URL stands for.
func indexURL(raw string) (string, error) {
	if !strings.Contains(raw, "://") { // not repeated, since it may hold credentials
		return "", errors.New("a provider is named by its URL; put https:// before its host, or http:// if it has no TLS")
	}
	origin, err := proof.Origin(raw)
	if err != nil {
		return "", err
	}
	u, err := url.Parse(raw)
	if err != nil {
		return "", err
	}
	index := origin + strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), skill.IndexPath) + skill.IndexPath
	if u.RawQuery == "" {
		return index, nil
	}
	// Any other parameter may be a credential, and is not repeated in the message.
	query := u.Query()
	if len(query) != 1 || !query.Has("type") {
		return "", fmt.Errorf("the URL for %s may have no parameter but type; a mirror reads without credentials", index)
	}
	return index + "?" + query.Encode(), nil
}

// checkRedirect keeps a provider from pointing the node at another service:
// only the path may change, or HTTP turn into HTTPS on the same host.
func checkRedirect(req *http.Request, via []*http.Request) error {
	from := via[len(via)-1].URL
	target, err := proof.Origin(req.URL.String())
	if err != nil {
		return err
	}
	upgrade := from.Scheme == "http" && req.URL.Scheme == "https" && strings.EqualFold(from.Hostname(), req.URL.Hostname())
	if current, _ := proof.Origin(from.String()); target != current && !upgrade {
		return fmt.Errorf("it leads to %s; if the provider has moved, mirror that instead", target)
	}
	return nil
}
