package node

import "github.com/libp2p/go-libp2p/core/host"

// Libp2pHost lets a test see the node's connections and streams.
func (n *Node) Libp2pHost() host.Host { return n.host }
