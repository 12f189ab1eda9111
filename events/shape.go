package events

import (
	"errors"
	"io"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// maxDepth is far more than any event nests.
const maxDepth = 32

// skipValue returns what follows the first MessagePack value of stored. Decode runs it first, because
// the decoder allocates a megabyte for each length that lies, and recurses as deep as a message says.
// No event holds binary values.
func skipValue(stored []byte, depth int, binary bool) (rest []byte, err error) {
	if len(stored) == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	code, rest := stored[0], stored[1:]
	var size, values uint64
	switch {
	case msgpcode.IsFixedNum(code) || code == msgpcode.Nil || code == msgpcode.False || code == msgpcode.True:
	case msgpcode.IsFixedString(code):
		size = uint64(code & msgpcode.FixedStrMask)
	case msgpcode.IsFixedArray(code):
		values = uint64(code & msgpcode.FixedArrayMask)
	case msgpcode.IsFixedMap(code):
		values = 2 * uint64(code&msgpcode.FixedMapMask)
	case code == msgpcode.Float || code == msgpcode.Double:
		size = 4 << (code - msgpcode.Float)
	case code >= msgpcode.Uint8 && code <= msgpcode.Int64:
		size = 1 << (code & 3)
	case code >= msgpcode.Str8 && code <= msgpcode.Str32:
		size, rest = cutLength(rest, 1<<(code-msgpcode.Str8))
	case binary && msgpcode.IsBin(code):
		size, rest = cutLength(rest, 1<<(code-msgpcode.Bin8))
	case code == msgpcode.Array16 || code == msgpcode.Array32:
		values, rest = cutLength(rest, 2<<(code-msgpcode.Array16))
	case code == msgpcode.Map16 || code == msgpcode.Map32:
		values, rest = cutLength(rest, 2<<(code-msgpcode.Map16))
		values *= 2
	default:
		return nil, errors.New("it holds a kind of value that no event has")
	}
	if size+values > uint64(len(rest)) {
		return nil, io.ErrUnexpectedEOF
	}
	if depth > maxDepth {
		return nil, errors.New("it is nested too deeply")
	}
	for rest = rest[size:]; values > 0 && err == nil; values-- {
		rest, err = skipValue(rest, depth+1, binary)
	}
	return rest, err
}

// cutLength reads a big-endian length. One that is cut short reads as more than there is.
func cutLength(stored []byte, width int) (length uint64, rest []byte) {
	if len(stored) < width {
		return 1, nil
	}
	for _, b := range stored[:width] {
		length = length<<8 | uint64(b)
	}
	return length, stored[width:]
}
