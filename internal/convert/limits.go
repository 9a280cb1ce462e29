package convert

import (
	"fmt"

	"github.com/skillnode/skillnode/skill"
)

// maxAddresses bounds a server's addresses, headers and variables, since each may give a secret to look for in all other text.
const maxAddresses = 128 << 10

var errTooLarge = fmt.Errorf("it is over the limit of %d MiB for a skill, %d KiB for its server's addresses, or %d levels of nesting",
	skill.MaxDescriptorSize>>20, maxAddresses>>10, skill.MaxDepth)

// tooLarge allows for blanks. It comes before any work that recurses.
func (v value) tooLarge() bool {
	return len(v) > 4*skill.MaxDescriptorSize || v.depth() > skill.MaxDepth
}

// tooLargeForServer is tooLarge for a server.json, or what a card or a tool list says beside its skills.
func (v value) tooLargeForServer() bool {
	return v.tooLarge() || len(v) > maxAddresses &&
		len(unwrapServer(v).only("url", "headers", "remotes", "packages", "supportedInterfaces", "additionalInterfaces")) > maxAddresses
}
