package sketch

import "unsafe"

// isShort reports a key that three overlapping words cover.
func isShort(key []byte) bool { return uint(len(key)-8) <= 16 }

// sameShort compares a short key with the bytes at stored, which must be as
// many. Unlike ==, it makes no call and has no branch on the length.
func sameShort(key []byte, stored *byte) bool {
	a, b, last := unsafe.Pointer(&key[0]), unsafe.Pointer(stored), uint(len(key)-8)
	return *(*[8]byte)(a) == *(*[8]byte)(b) &&
		*(*[8]byte)(unsafe.Add(a, last/2)) == *(*[8]byte)(unsafe.Add(b, last/2)) &&
		*(*[8]byte)(unsafe.Add(a, last)) == *(*[8]byte)(unsafe.Add(b, last))
}
