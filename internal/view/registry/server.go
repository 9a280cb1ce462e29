package registry

import (
	"crypto/sha256"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/serverjson"
	"github.com/skillnode/skillnode/internal/view/offer"
	"github.com/skillnode/skillnode/skill"
)

const maxName = serverjson.MaxName

type server = serverjson.Server

// offerOf leaves out a server that has no valid name, or nothing to connect to or run. A publisher may put any object
// in a native description, and one that breaks the schema can make a client drop the whole page, so it is written anew.
func offerOf(native *skill.Native) (o offer.Offer[*server], ok bool) {
	s := new(server)
	if json.Unmarshal(native.Server, s) != nil {
		return o, false
	}
	s.Conform()
	if !serverjson.IsName(s.Name) || len(s.Remotes)+len(s.Packages) == 0 {
		return o, false
	}
	anywhere := *s
	anywhere.Remotes = slices.Clone(s.Remotes)
	for i := range anywhere.Remotes {
		anywhere.Remotes[i].URL = ""
	}
	return offer.Offer[*server]{
		Name: s.Name, Version: s.Version, Content: digestOf(s), Service: digestOf(&anywhere), Item: s, Portable: len(s.Remotes) == 0,
	}, true
}

func digestOf(s *server) [sha256.Size]byte {
	text, _ := json.Marshal(s, json.Deterministic(true)) // it came from JSON
	return sha256.Sum256(text)
}
