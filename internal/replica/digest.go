package replica

import (
	"crypto/subtle"
	"encoding/binary"

	"github.com/skillnode/skillnode/internal/tree"
)

const (
	buckets    = 256
	bucketSize = 8
)

// Digest summarises which heads a replica holds, so that two replicas can find
// where they differ without listing the rest. Each bucket is the XOR of the
// short hashes of its versions.
type Digest [buckets * bucketSize]byte

func (d *Digest) bucket(v tree.Version) []byte {
	last := int(v.Publisher[len(v.Publisher)-1]) // part of a key or a hash, so evenly spread
	return d[last*bucketSize:][:bucketSize]
}

// toggle adds a version, or takes it out again.
func (d *Digest) toggle(v tree.Version) {
	sum := tree.Sum(append(binary.BigEndian.AppendUint64([]byte(v.Publisher), v.Sequence), v.Hash[:]...))
	subtle.XORBytes(d.bucket(v), d.bucket(v), sum[:bucketSize])
}

// Root is all that two replicas exchange when they agree.
func (d *Digest) Root() []byte {
	sum := tree.Sum(d[:])
	return sum[:16]
}

// Digest returns the current summary.
func (r *Replica) Digest() Digest {
	r.Expire()
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.digest
}

// Differing returns the versions held in every bucket where theirs differs.
func (r *Replica) Differing(theirs *Digest) []tree.Version {
	r.mu.RLock()
	defer r.mu.RUnlock()
	var versions []tree.Version
	for _, h := range r.held {
		if v := h.Head.Version; [bucketSize]byte(r.digest.bucket(v)) != [bucketSize]byte(theirs.bucket(v)) {
			versions = append(versions, v)
		}
	}
	return versions
}
