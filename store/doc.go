// Package store keeps a node's data folder. It knows bytes, not their meaning.
//
// [Restore] is for any program: it unpacks what a node's Backup wrote. The other
// exports are wiring for package node and the skillnode command, and may change.
//
// # The folder
//
//	node.db           the user's data: published skills, tokens, remembered peers,
//	                  its team, and what followed sources remember
//	cache.db          what peers published, and vectors; safe to delete
//	cache.db.damaged  the last cache that was set aside; safe to delete
//	identity.key      the node's Ed25519 key in PKCS#8 PEM, then a line "Peer id: …"
//	token             the owner token, on one line
//	audit/*.jsonl     the audit log, one JSON object a line; not in a backup
//	mirrors/*.json    a mirrored index, dated when it was last confirmed; safe to delete
//	lock              empty; locked while a Store is open
//	*.checking        empty; there while a start checks that database
//	cache.db.in-use   empty; there until a clean stop
//
// Each file is written under another name and moved into place whole, so an
// empty one is always damage. Damage to the user's data is refused and the file
// is left as it is. A damaged cache is replaced.
//
// A torn meta page, which a power cut can leave, is not damage: node.db opens
// with every acknowledged write. Each start replaces node.db with a fresh copy
// of its records, if there is room.
//
// One kind of damage cannot be survived: pages that form a loop overflow the
// stack. The empty files above then lead a later start to the refusal, or to a
// new cache.
//
// # Format 1
//
// Both databases are bbolt files. In each, the key "format" of the bucket
// "meta" holds the format's number in decimal. Other integers are big-endian. A
// sealed value is the CRC-32C of its key followed by its payload, in 4 bytes,
// and then the payload.
//
// In node.db every value is sealed, and a bucket's sequence number is its count
// of records. Other buckets are kept and not read.
//
//	skills      id    lease end as Unix seconds (8 bytes, signed) and nanoseconds
//	                  (4 bytes), then the document; the start of year 1 is no lease
//	natives     id    the SHA-256 of that skill's document, then its native description,
//	                  which is passed over beside any other document; this bucket may be absent
//	tokens      name  JSON: hash (base64), publish, prefix, call, created_at and
//	                  expires_at (RFC 3339)
//	peers       id    JSON: addrs, seen_at (RFC 3339)
//	suppressed  id    the fingerprints (32 bytes each) of the public copies that a
//	                  private skill has hidden; this bucket may be absent
//	sources     S     whatever a source keeps under that key; this bucket may be absent
//	team        self  CBOR: 1 format (1), 2 the team's public key, 3 the node's proof, 4 when it joined
//	                  (Unix milliseconds), 5 its ticket's addresses, 6 on the founder the team key's seed
//	            I     a statement of the roster, as it is sent; this bucket may be absent
//
// I is the first 16 bytes of the statement's SHA-256.
// S is the source's name, a space, its place among the sources of that name from 1, a zero
// byte, and the key. The followed sources keep the JSON that node/follow/memory.go describes.
//
// In cache.db, P is the length of a publisher's id in one byte, then the id,
// and H is the SHA-256 of a page or descriptor. Here a native description,
// and a file of an Agent Skill, count as descriptors:
//
//	publishers   P    sealed: its head, or nothing if it has only descriptors
//	pages        P H  the page
//	descriptors  P H  the descriptor
//	sizes        P H  sealed: the descriptor's length (4 bytes), so that
//	                  loading the cache reads no descriptor
//
// It may also have this bucket, where T is the first 16 bytes of the SHA-256 of an
// embedding model's name, a zero byte, and a text that is not of a private skill:
//
//	vectors      T    sealed: the text's vector, a signed byte for each dimension
//
// A light node stores only some of the pages that a head names. A full node drops
// such a publisher as it loads the cache, and fetches it again.
//
// Its "meta" may also have the key "network", a hash of the network key or team that it
// was filled under.
//
// A backup is a tar of identity.key and token, where the folder has them, and
// lastly node.db. Each has the PAX comment "sha256:" and its digest in hex.
package store
