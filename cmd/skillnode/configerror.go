package main

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/node"
)

// flagOf returns the flag that sets a field of node.Config, and whether a fault
// in it lies in the value itself and not in the file or port that it names.
func flagOf(field string) (flag string, usage bool) {
	if flag, ok := map[string]string{
		"DataDir": "data", "IdentityFile": "identity", "SkillsDir": "skills", "NetworkKey": "network-key", "Join": "join",
	}[field]; ok {
		return flag, false
	}
	return map[string]string{
		"Listen": "listen", "TeamListen": "listen", "Open": "open",
		"Announce": "announce", "Peers": "peer", "MDNS": "mdns", "Light": "light", "Mirrors": "mirror",
		"Name": "name", "PublicURL": "public-url", "Edition": "edition", "TTL": "ttl", "ShareWith": "share-with",
		"AllowPublishers": "allow-publisher", "BlockPublishers": "block-publisher", "AllowPrivateOrigins": "allow-private-origins",
		"Embeddings": "embeddings", "Embeddings.Model": "embeddings-model",
		"Cache.Publishers": "cache-publishers", "Cache.Skills": "cache-skills",
		"Cache.EntryBytes": "cache-entry-bytes", "Cache.DescriptorBytes": "cache-descriptor-bytes",
	}[field], true
}

// explainStart rewords an error from node.Start in terms of flags.
func explainStart(s settings, err error) error {
	bad, ok := errors.AsType[*node.ConfigError](err)
	if !ok {
		return err
	}
	flag, usage := flagOf(bad.Field)
	_, cannotListen := errors.AsType[*dht.ListenError](err)
	switch {
	case flag == "":
		return err
	case bad.Field == "AllowPrivateOrigins":
		return s.refuse(flag, "origins are not being verified; add --verify-origins")
	case bad.Field == "IdentityFile" && errors.Is(err, fs.ErrNotExist):
		return s.blame(flag, fmt.Errorf("%w; make one with `skillnode id --identity FILE`", bad.Err))
	case usage && !cannotListen:
		return usageError{s.blame(flag, bad.Err)}
	}
	return s.blame(flag, bad.Err)
}
