package store

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"

	bolt "go.etcd.io/bbolt"
)

// checkFile checks a database's length, format and buckets, and visits the pages
// of every bucket but the one named unvisited.
//
// A page that leads back to itself overflows the stack here, which ends the
// process, so a caller sets a marker first. A cursor would take memory without limit.
func checkFile(tx *bolt.Tx, buckets []string, unvisited string) error {
	info, err := os.Stat(tx.DB().Path())
	if err != nil {
		return err
	}
	if info.Size() < tx.Size() {
		return damagef("it is cut short at %d bytes", info.Size())
	}
	for name := range withPrefix(tx.Cursor().Bucket(), nil) {
		b := tx.Bucket(name)
		if b == nil {
			return damagef("its bucket %.80q is unreadable", name)
		}
		if string(name) == unvisited {
			continue
		}
		if stats := b.Stats(); int64(stats.BranchAlloc+stats.LeafAlloc) > tx.Size() {
			return damagef("its bucket %.80q is larger than the file", name)
		}
		var previous []byte
		for key := range withPrefix(b, nil) {
			if bytes.Compare(previous, key) >= 0 {
				return damagef("its bucket %.80q is out of order", name)
			}
			previous = key
		}
	}
	return checkFormat(tx, buckets)
}

func checkFormat(tx *bolt.Tx, buckets []string) error {
	meta := tx.Bucket([]byte(metaBucket))
	if meta == nil {
		return damage("it has no format number")
	}
	text := meta.Get([]byte(formatKey))
	text = text[:min(len(text), 20)]
	found, err := strconv.Atoi(string(text))
	if err != nil || found < format {
		return damagef("its format number is %q", text)
	}
	if found > format {
		return fmt.Errorf("%w (format %d; this one reads format %d)", ErrNewerFormat, found, format)
	}
	for _, name := range buckets {
		if tx.Bucket([]byte(name)) == nil {
			return damagef("it has no %s", name)
		}
	}
	return nil
}

// findCycle survives the damage that checkFile does not. It is no substitute:
// Tx.Check runs in a goroutine of its own, where a page number outside the file
// ends the process, and it also objects to a torn meta page.
func (db *database) findCycle(tx *bolt.Tx) error {
	for err := range tx.Check() {
		if strings.Contains(err.Error(), "multiple references") {
			// The check cannot be stopped. Left unread it blocks at its next report,
			// but reads on until then, so the transaction and the memory map must stay.
			db.stuck = true
			return damagef("its pages form a loop: %v", err)
		}
	}
	return nil
}

// A marker is the path of an empty file that tells the next start where this
// process died. Without room for one, a node still starts.
type marker string

func (m marker) isSet() bool { return !missing(string(m)) }
func (m marker) set()        { _ = os.WriteFile(string(m), nil, 0o600) }
func (m marker) clear()      { _ = os.Remove(string(m)) }
