package store

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	skillsBucket = "skills"
	tokensBucket = "tokens"
	peersBucket  = "peers"
	// These are made when they are first written.
	nativesBucket    = "natives"
	suppressedBucket = "suppressed"
	sourcesBucket    = "sources"
	teamBucket       = "team"
)

func nodeBuckets() []string { return []string{skillsBucket, tokensBucket, peersBucket} }

// openNodeDB checks every record, so that damage stops a node before it writes
// anything, and goes on with a fresh copy of them. No checksum covers the rest of
// a bbolt file, and one wrong bit in its list of free pages would have later
// writes land on live records.
func openNodeDB(path string) (*database, error) {
	if missing(path) {
		if err := createDatabase(path, nodeBuckets()); err != nil {
			return nil, err
		}
		return openDatabase(path, os.O_RDWR)
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	old, err := openChecked(target, marker(path+checkingSuffix))
	if err != nil {
		return nil, err
	}
	err = replaceDatabase(target, func(fresh *bolt.DB) error {
		return errors.Join(old.copyTo(fresh), old.close()) // Windows cannot replace an open file
	})
	_ = old.close()
	if isDamage(err) { // after any other failure, such as a full disk, the old file still serves
		return nil, err
	}
	return openDatabase(path, os.O_RDWR)
}

// openChecked opens a node.db for reading, if all of its records are in order.
func openChecked(path string, checking marker) (*database, error) {
	db, err := openDatabase(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	// The last check was killed, or met a cycle. Only the second is a reason to refuse.
	if checking.isSet() {
		checking.clear()
		err = db.view(db.findCycle)
	}
	checking.set()
	if err == nil {
		err = db.view(checkRecords)
		checking.clear()
	}
	if err != nil {
		return nil, errors.Join(err, db.close())
	}
	return db, nil
}

func checkRecords(tx *bolt.Tx) error {
	if err := checkFile(tx, nodeBuckets(), ""); err != nil {
		return err
	}
	return errors.Join(
		scan(tx, skillsBucket, decodeSkill, func(Skill) {}),
		scan(tx, nativesBucket, decodeNative, func(native) {}),
		scan(tx, tokensBucket, decodeToken, func(Token) {}),
		scan(tx, peersBucket, decodePeer, func(Peer) {}),
		scan(tx, suppressedBucket, decodeSuppressed, func(suppressed) {}),
		scan(tx, sourcesBucket, decodeSourceValue, func(sourceValue) {}),
		scan(tx, teamBucket, decodeTeamValue, func(teamValue) {}),
	)
}

// nodeError says what to do about a failure of node.db.
func nodeError(path string, err error) error {
	switch {
	case isDamage(err):
		return fmt.Errorf("%s is %w: %w; restore a backup, or move the file away to start without the skills and tokens in it", path, ErrDamaged, err)
	case errors.Is(err, ErrNewerFormat):
		return fmt.Errorf("%s was %w; upgrade skillnode", path, err)
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("%s is %w; stop that node, or give this one a folder of its own", path, ErrInUse)
	}
	return fileError(path, err)
}

// Skills returns the published skills in order of id. All stored times come back in UTC.
func (s *Store) Skills() (skills []Skill, err error) {
	natives := map[string]native{}
	err = s.node.view(func(tx *bolt.Tx) error {
		if err := scan(tx, nativesBucket, decodeNative, func(n native) { natives[n.id] = n }); err != nil {
			return err
		}
		return scan(tx, skillsBucket, decodeSkill, func(skill Skill) {
			if n, ok := natives[skill.ID]; ok && n.document == sha256.Sum256(skill.Document) {
				skill.Native = n.data
			}
			skills = append(skills, skill)
		})
	})
	if err != nil {
		return nil, nodeError(s.node.file.Name(), err)
	}
	return skills, nil
}

// PutSkills adds or replaces skills in one durable transaction. Of two with one id, the last stays.
func (s *Store) PutSkills(skills ...Skill) error {
	documents, natives := changes{}, changes{}
	for _, skill := range skills {
		documents[skill.ID], natives[skill.ID] = encodeSkill(skill), encodeNative(skill)
	}
	return s.writeSkills(documents, natives)
}

// DeleteSkills removes skills in one durable transaction. An unknown id is no error.
func (s *Store) DeleteSkills(ids ...string) error {
	c := changes{}
	for _, id := range ids {
		c[id] = nil
	}
	return s.writeSkills(c, c)
}

func (s *Store) writeSkills(documents, natives changes) error {
	return s.write(skillsBucket, func(skills *bolt.Bucket) error {
		b, err := skills.Tx().CreateBucketIfNotExists([]byte(nativesBucket))
		if err != nil {
			return err
		}
		return errors.Join(documents.apply(skills), natives.apply(b))
	})
}

// Tokens returns the issued tokens in order of name.
func (s *Store) Tokens() ([]Token, error) { return list(s, tokensBucket, decodeToken) }

// PutToken durably adds a token, or replaces the one of that name.
func (s *Store) PutToken(token Token) error {
	payload, err := encodeToken(token)
	if err != nil {
		return fmt.Errorf("token %q: %w", token.Name, err)
	}
	return s.write(tokensBucket, changes{token.Name: payload}.apply)
}

// DeleteToken durably removes a token. An unknown name is no error.
func (s *Store) DeleteToken(name string) error {
	return s.write(tokensBucket, changes{name: nil}.apply)
}

// Peers returns the remembered peers in order of id.
func (s *Store) Peers() ([]Peer, error) { return list(s, peersBucket, decodePeer) }

// SetPeers replaces the remembered peers. They are kept with the user's data,
// so that deleting the cache does not strand a node whose first peer is gone.
func (s *Store) SetPeers(peers []Peer) error {
	c := changes{}
	for _, peer := range peers {
		payload, err := encodePeer(peer)
		if err != nil {
			return fmt.Errorf("peer %q: %w", peer.ID, err)
		}
		c[peer.ID] = payload
	}
	return s.write(peersBucket, func(b *bolt.Bucket) error {
		for id := range withPrefix(b, nil) {
			if _, kept := c[string(id)]; !kept {
				c[string(id)] = nil
			}
		}
		return c.apply(b)
	})
}

// Suppressed returns, by skill id, the fingerprints of copies that must not be published.
func (s *Store) Suppressed() (map[string][][32]byte, error) {
	rows, err := list(s, suppressedBucket, decodeSuppressed)
	byID := make(map[string][][32]byte, len(rows))
	for _, row := range rows {
		byID[row.id] = row.fingerprints
	}
	return byID, err
}

// SetSuppressed replaces the fingerprints of some ids in one durable transaction. An id with none is removed.
func (s *Store) SetSuppressed(changed map[string][][32]byte) error {
	c := changes{}
	for id, fingerprints := range changed {
		c[id] = encodeSuppressed(fingerprints)
	}
	return s.write(suppressedBucket, c.apply)
}

// SourceValues returns what a source has stored, by key.
func (s *Store) SourceValues(source string) (map[string][]byte, error) {
	rows, err := list(s, sourcesBucket, decodeSourceValue)
	values := map[string][]byte{}
	for _, row := range rows {
		if row.source == source {
			values[row.key] = row.value
		}
	}
	return values, err
}

// SetSourceValues replaces some of those in one durable transaction. A nil value removes its key.
func (s *Store) SetSourceValues(source string, changed map[string][]byte) error {
	c := changes{}
	for key, value := range changed {
		c[source+"\x00"+key] = value
	}
	return s.write(sourcesBucket, c.apply)
}

// TeamValues returns what the node has stored of its team, by key.
func (s *Store) TeamValues() (map[string][]byte, error) {
	rows, err := list(s, teamBucket, decodeTeamValue)
	values := make(map[string][]byte, len(rows))
	for _, row := range rows {
		values[row.key] = row.value
	}
	return values, err
}

// SetTeamValues replaces some of those in one durable transaction. A nil value removes its key.
func (s *Store) SetTeamValues(changed map[string][]byte) error {
	return s.write(teamBucket, changes(changed).apply)
}

func (s *Store) write(bucket string, change func(*bolt.Bucket) error) error {
	err := s.node.update(func(tx *bolt.Tx) error {
		b, err := tx.CreateBucketIfNotExists([]byte(bucket))
		if err != nil {
			return err
		}
		return change(b)
	})
	if err == nil {
		_ = s.node.update(writeNothing) // the change is durable even if this fails
	}
	return nodeError(s.node.file.Name(), err)
}

func list[T any](s *Store, bucket string, decode func(string, []byte) (T, error)) ([]T, error) {
	var all []T
	err := s.node.view(func(tx *bolt.Tx) error {
		return scan(tx, bucket, decode, func(record T) { all = append(all, record) })
	})
	if err != nil {
		return nil, nodeError(s.node.file.Name(), err)
	}
	return all, nil
}

// scan visits a bucket's records, and checks that they are all there and can be found by key.
func scan[T any](tx *bolt.Tx, bucket string, decode func(string, []byte) (T, error), visit func(T)) error {
	b := tx.Bucket([]byte(bucket))
	if b == nil && !slices.Contains(nodeBuckets(), bucket) {
		return nil
	}
	if count := uint64(b.Stats().KeyN); count != b.Sequence() {
		return damagef("it holds %d of its %d %s", count, b.Sequence(), bucket)
	}
	for key, value := range withPrefix(b, nil) {
		payload, err := unseal(key, value)
		if err != nil {
			return err
		}
		record, err := decode(string(key), payload)
		if err != nil {
			return damagef("%.80q in its %s: %v", key, bucket, err)
		}
		if !bytes.Equal(b.Get(key), value) {
			return damagef("its %s are out of order", bucket)
		}
		visit(record)
	}
	return nil
}

// changes are payloads by key. A nil payload deletes the record.
type changes map[string][]byte

// apply goes in key order: bbolt splits pages only when it commits, so any other
// order takes quadratic time.
func (c changes) apply(b *bolt.Bucket) (err error) {
	count := b.Sequence()
	for _, name := range slices.Sorted(maps.Keys(c)) {
		key := []byte(name)
		if b.Get(key) != nil {
			count--
		}
		if c[name] == nil {
			err = b.Delete(key)
		} else {
			err = b.Put(key, seal(key, c[name]))
			count++
		}
		if err != nil {
			return err
		}
	}
	return b.SetSequence(count)
}
