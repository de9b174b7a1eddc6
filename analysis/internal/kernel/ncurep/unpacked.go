package ncurep

import "slices"

// maxUnpackedBytes is more than the largest reports heard of (135 MB), and still fits in a server's cache.
const maxUnpackedBytes = 192 << 20

// unpackedRecords holds the records of a compressed report, by their offset.
// To read one again, all that comes before it would have to be unpacked again.
type unpackedRecords struct {
	// byOffset is nil outside a server, and for a report that is not compressed or is too large to hold.
	byOffset map[int64][]byte
	bytes    int64
}

// reserve reports whether a record of that size is to be held. The first that does not fit frees all the others.
func (u *unpackedRecords) reserve(size int) bool {
	const entryBytes = 64 // in the map
	if u.byOffset == nil {
		return false
	}
	u.bytes += int64(size) + entryBytes
	if u.bytes > maxUnpackedBytes {
		*u = unpackedRecords{}
		return false
	}
	return true
}

func (u *unpackedRecords) add(place record, content []byte) {
	u.byOffset[place.offset] = slices.Clone(content)
}
