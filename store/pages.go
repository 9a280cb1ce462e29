package store

import (
	"encoding/binary"
	"hash/fnv"
	"io"
	"os"
)

// bbolt trusts its file: it goes back one transaction without a word when a
// meta page is bad, follows a cycle until the stack overflows, and keeps its
// lock and memory map when Open panics. Its own Check runs where a fault cannot
// be caught. So the file's structure is checked here first, with plain reads.
//
// These are the sizes and marks of bbolt's file format 2, whose integers are in
// the machine's byte order.
const (
	pageHeaderSize   = 16 // id (8), kind (2), count (2), overflow pages (4)
	elementSize      = 16
	bucketHeaderSize = 16 // root page (8), sequence (8)
	metaSize         = 64
	boltMagic        = 0xED0CDAED

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10

	maxTreeDepth = 64
)

func u16(b []byte) uint64 { return uint64(binary.NativeEndian.Uint16(b)) }
func u32(b []byte) uint64 { return uint64(binary.NativeEndian.Uint32(b)) }
func u64(b []byte) uint64 { return binary.NativeEndian.Uint64(b) }

type metaPage struct{ pageSize, root, freelist, pages, txid uint64 }

func readMetaPage(file io.ReaderAt, offset int64) (meta metaPage, ok bool) {
	b := make([]byte, metaSize)
	if _, err := file.ReadAt(b, offset+pageHeaderSize); err != nil {
		return meta, false
	}
	sum := fnv.New64a()
	sum.Write(b[:56])
	meta = metaPage{pageSize: u32(b[8:]), root: u64(b[16:]), freelist: u64(b[32:]), pages: u64(b[40:]), txid: u64(b[48:])}
	return meta, u32(b) == boltMagic && u32(b[4:]) == 2 && u64(b[56:]) == sum.Sum64() && meta.pageSize >= 512
}

// hasMetaPage asks for one good meta page only, as the other may be being written.
func hasMetaPage(file io.ReaderAt, pageSize int64) bool {
	if _, ok := readMetaPage(file, pageSize); ok {
		return true
	}
	_, ok := readMetaPage(file, 0)
	return ok
}

// checkPages checks that every page is either free or in one place in the tree,
// and returns their size. It does not enter a bucket named unchecked.
func checkPages(file *os.File, unchecked string) (pageSize int64, err error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	size := uint64(info.Size())
	if size == 0 {
		return 0, damage("it is empty")
	}
	// A meta page's content lies in one disk sector, so no crash tears it. A bad
	// one may have held the last acknowledged write.
	meta, ok := readMetaPage(file, 0)
	other, otherOK := readMetaPage(file, int64(meta.pageSize))
	if !ok || !otherOK || other.pageSize != meta.pageSize {
		return 0, damage("its header is unreadable")
	}
	if other.txid > meta.txid {
		meta = other
	}
	if size%meta.pageSize != 0 || size/meta.pageSize < meta.pages {
		return 0, damagef("it is cut short at %d bytes", size)
	}

	w := pageWalk{file: file, pageSize: meta.pageSize, seen: make([]bool, meta.pages), unchecked: unchecked}
	if err := w.freelist(meta.freelist); err != nil {
		return 0, err
	}
	if err := w.tree(meta.root, 0); err != nil {
		return 0, err
	}
	for id := 2; id < len(w.seen) && unchecked == ""; id++ {
		if !w.seen[id] {
			return 0, damagef("page %d is lost", id)
		}
	}
	return int64(meta.pageSize), nil
}

type pageWalk struct {
	file      io.ReaderAt
	pageSize  uint64
	seen      []bool
	unchecked string
}

func badPage(id uint64) error { return damagef("page %d is unreadable", id) }

func (w *pageWalk) claim(id uint64) error {
	if id < 2 || id >= uint64(len(w.seen)) || w.seen[id] {
		return damagef("page %d is out of place", id)
	}
	w.seen[id] = true
	return nil
}

// read claims a page and those that it overflows into, and returns them as one.
func (w *pageWalk) read(id uint64) ([]byte, error) {
	if err := w.claim(id); err != nil {
		return nil, err
	}
	page := make([]byte, w.pageSize)
	if _, err := w.file.ReadAt(page, int64(id*w.pageSize)); err != nil {
		return nil, err
	}
	if u64(page) != id {
		return nil, badPage(id)
	}
	overflow := u32(page[12:])
	for i := range overflow {
		if err := w.claim(id + 1 + i); err != nil {
			return nil, err
		}
	}
	page = append(page, make([]byte, overflow*w.pageSize)...)
	_, err := w.file.ReadAt(page[w.pageSize:], int64((id+1)*w.pageSize))
	return page, err
}

func (w *pageWalk) freelist(id uint64) error {
	page, err := w.read(id)
	if err != nil {
		return err
	}
	count, ids := u16(page[10:]), page[pageHeaderSize:]
	if count == 0xFFFF { // a longer list starts with its length
		count, ids = u64(ids), ids[8:]
	}
	if u16(page[8:]) != freelistPage || count > uint64(len(ids)/8) {
		return badPage(id)
	}
	for i := range count {
		if err := w.claim(u64(ids[8*i:])); err != nil {
			return err
		}
	}
	return nil
}

func (w *pageWalk) tree(id uint64, depth int) error {
	page, err := w.read(id)
	if err != nil {
		return err
	}
	return w.elements(id, page, depth)
}

// elements checks the branch or leaf that is page id, or is inlined in it.
func (w *pageWalk) elements(id uint64, page []byte, depth int) error {
	if len(page) < pageHeaderSize || depth > maxTreeDepth {
		return badPage(id)
	}
	kind, count := u16(page[8:]), u16(page[10:])
	if kind != leafPage && (kind != branchPage || count == 0) || pageHeaderSize+count*elementSize > uint64(len(page)) {
		return badPage(id)
	}
	for i := range count {
		var err error
		if element := page[pageHeaderSize+i*elementSize:]; kind == branchPage {
			err = w.branchElement(id, element, depth)
		} else {
			err = w.leafElement(id, element, depth)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *pageWalk) branchElement(id uint64, element []byte, depth int) error {
	keyStart, keySize, child := u32(element), u32(element[4:]), u64(element[8:])
	if keySize == 0 || keyStart+keySize > uint64(len(element)) {
		return badPage(id)
	}
	return w.tree(child, depth+1)
}

func (w *pageWalk) leafElement(id uint64, element []byte, depth int) error {
	isBucket, keyStart := u32(element)&1 != 0, u32(element[4:])
	keyEnd := keyStart + u32(element[8:])
	valueEnd := keyEnd + u32(element[12:])
	if keyEnd == keyStart || valueEnd > uint64(len(element)) {
		return badPage(id)
	}
	key, value := element[keyStart:keyEnd], element[keyEnd:valueEnd]
	switch {
	case !isBucket || string(key) == w.unchecked:
		return nil
	case len(value) < bucketHeaderSize:
		return badPage(id)
	case u64(value) != 0:
		return w.tree(u64(value), depth+1)
	}
	// A small bucket is inlined. Ours hold no further buckets, and this keeps
	// the walk linear on a file where they seem to.
	return w.elements(id, value[bucketHeaderSize:], maxTreeDepth)
}
