package httpbridge

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/skillnode/skillnode/skill"
)

var offeredVersion = regexp.MustCompile(`^(?:ssp/)?(0|[1-9][0-9]*)\.(?:0|[1-9][0-9]*)$`)

// negotiate answers the version headers of edition 1.0.
func (b *bridge) negotiate(c *call) (err error) {
	if offer := c.r.Header["Ssp-Supported-Versions"]; offer != nil {
		c.offersSigned, err = parseVersions(strings.Join(offer, ","))
	}
	return err
}

// speaksSigned reports whether the answer to a request is one of edition 1.0.
func (b *bridge) speaksSigned(c *call) bool {
	return b.node.Edition() == skill.SignedEdition || c.r.Header["Ssp-Supported-Versions"] != nil
}

// parseVersions reads an SSP-Supported-Versions list. One that names no version is as good as none.
func parseVersions(list string) (shared bool, err error) {
	named := false
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		version := offeredVersion.FindStringSubmatch(item)
		if version == nil {
			return false, refusalf(http.StatusUnprocessableEntity,
				"SSP-Supported-Versions has %.40q, which is not MAJOR.MINOR; send a list such as ssp/1.0, 1.2", item)
		}
		named, shared = true, shared || version[1] == "1"
	}
	if named && !shared {
		return false, refusalf(http.StatusUnprocessableEntity, "SSP-Supported-Versions is %.80q, and this bridge speaks only ssp/1.0", list)
	}
	return shared, nil
}
