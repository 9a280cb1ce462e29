package ssp

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/skillnode/skillnode/internal/view"
)

var offeredVersion = regexp.MustCompile(`^(?:ssp/)?(0|[1-9][0-9]*)\.(?:0|[1-9][0-9]*)$`)

// OffersSigned reports whether an SSP-Supported-Versions list offers edition 1.0. One that names no version is as good as none.
func OffersSigned(list string) (shared bool, err error) {
	named := false
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		version := offeredVersion.FindStringSubmatch(item)
		if version == nil {
			return false, view.Errorf(http.StatusUnprocessableEntity,
				"SSP-Supported-Versions has %.40q, which is not MAJOR.MINOR; send a list such as ssp/1.0, 1.2", item)
		}
		named, shared = true, shared || version[1] == "1"
	}
	if named && !shared {
		return false, view.Errorf(http.StatusUnprocessableEntity, "SSP-Supported-Versions is %.80q, and this bridge speaks only ssp/1.0", list)
	}
	return shared, nil
}
