package blocks

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
	"time"
)

// A record is, in little-endian order: its length (4 bytes), sequence (8), time (8), the subject's length (2),
// the subject, the headers' length (4) and the headers if it has any, the body, and a checksum (8).
const (
	prefixSize   = 22
	checksumSize = 8

	hasHeaders   = 1 << 31 // in the length
	erasedBit    = 1 << 63 // in the sequence
	tombstoneBit = 1 << 62

	// framingSize is enough of a record to hold all its lengths.
	framingSize = 512
	// mendLimit bounds the search for a flipped bit, whose time is the square of the record's size.
	mendLimit = 32 << 10
)

var order = binary.LittleEndian

// Kind says what a piece of a block is.
type Kind int

// The kinds of piece.
const (
	// Message is a stored message, unless a later Tombstone has its sequence.
	Message Kind = iota
	// Erased is a message that was overwritten.
	Erased
	Tombstone
	// Unreadable is bytes that are no record.
	Unreadable
)

// Piece is a run of a block's bytes. Its slices are parts of the block's content.
type Piece struct {
	Kind   Kind
	Offset int
	Raw    []byte

	Sequence              uint64
	Subject, Header, Body []byte
}

// Pieces yields all of content. Unlike the server, it goes on after bytes that it cannot read.
func (b Block) Pieces(content []byte) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		for offset := 0; offset < len(content); {
			piece, ok := b.parse(content[offset:])
			if !ok {
				piece = Piece{Kind: Unreadable, Raw: content[offset:][:b.nextRecord(content[offset:])]}
			} else if b.misframed(piece) {
				piece = Piece{Kind: Unreadable, Raw: piece.Raw}
			}
			piece.Offset = offset
			if !yield(piece) {
				return
			}
			offset += len(piece.Raw)
		}
	}
}

// nextRecord returns the offset of the first record that data holds, or its length.
func (b Block) nextRecord(data []byte) int {
	for offset := range data {
		if _, ok := b.parse(data[offset:]); ok {
			return offset
		}
	}
	return len(data)
}

// parse reads the record at the start of data.
func (b Block) parse(data []byte) (piece Piece, ok bool) {
	if len(data) < prefixSize+checksumSize {
		return piece, false
	}
	length := statedLength(data)
	sequence := order.Uint64(data[4:])
	subjectEnd := prefixSize + int(order.Uint16(data[20:]))
	headerStart := subjectEnd
	if order.Uint32(data)&hasHeaders != 0 {
		headerStart += 4
	}
	piece.Sequence = sequence &^ (erasedBit | tombstoneBit)
	end := length - checksumSize
	// No store reaches such a sequence. Most stray bytes end here, and cost no checksum.
	if length > len(data) || headerStart > end || piece.Sequence >= 1<<40 {
		return piece, false
	}
	// The checksum leaves out the lengths.
	headerEnd := headerStart
	if headerStart > subjectEnd {
		headerEnd += int(order.Uint32(data[subjectEnd:]))
	}
	if headerEnd > end {
		return piece, false
	}
	piece.Raw = data[:length]
	piece.Subject = data[prefixSize:subjectEnd]
	piece.Header = data[headerStart:headerEnd]
	piece.Body = data[headerEnd:end]
	switch {
	case sequence&tombstoneBit != 0:
		piece.Kind = Tombstone
	case sequence&erasedBit != 0:
		piece.Kind = Erased
	}
	sum := b.checksum(data[4:20], piece.Subject, data[headerStart:end])
	return piece, bytes.Equal(sum, data[end:length])
}

// usual reports whether a record's parts look as loopx writes them.
func (b Block) usual(piece Piece) bool {
	headerEnd := bytes.Index(piece.Header, []byte("\r\n\r\n")) + 4
	hasHeader := order.Uint32(piece.Raw)&hasHeaders != 0
	headerRight := !hasHeader || headerEnd == len(piece.Header)
	return piece.Kind != Message || headerRight && b.looksRight(piece.Subject, piece.Body)
}

// misframed reports a flipped bit in a length, which no checksum covers. What a client has merely written oddly
// is not made usual by any flip.
func (b Block) misframed(piece Piece) bool {
	if b.usual(piece) {
		return false
	}
	_, flipped := b.flipWithin(piece.Raw, framingSize)
	return flipped
}

func statedLength(data []byte) int { return int(order.Uint32(data) &^ hasHeaders) }

func (b Block) checksum(parts ...[]byte) []byte {
	b.hash.Reset()
	for _, part := range parts {
		b.hash.Write(part)
	}
	return b.hash.Sum(nil)
}

// Mend returns the record that an unreadable piece was, if one flipped bit is all that is wrong with it.
func (b Block) Mend(piece Piece) (Piece, bool) {
	if len(piece.Raw) > mendLimit {
		return b.flipWithin(piece.Raw, framingSize)
	}
	return b.flipWithin(piece.Raw, len(piece.Raw))
}

func (b Block) flipWithin(raw []byte, size int) (Piece, bool) {
	trial := slices.Clone(raw)
	for bit := range 8 * min(size, len(raw)) {
		trial[bit/8] ^= 1 << (bit % 8)
		if mended, ok := b.parse(trial); ok && len(mended.Raw) == len(raw) && b.usual(mended) {
			return mended, true
		}
		trial[bit/8] ^= 1 << (bit % 8)
	}
	return Piece{}, false
}

// Torn reports whether the unreadable end of a stream's last block could be a write that never finished:
// one that is cut short, or ends in the zeros that some file systems leave after a power cut.
func (b Block) Torn(piece Piece) bool {
	if _, whole := b.flipWithin(piece.Raw, prefixSize); whole {
		return false
	}
	return len(piece.Raw) < prefixSize || statedLength(piece.Raw) > len(piece.Raw) ||
		bytes.HasSuffix(piece.Raw, make([]byte, checksumSize))
}

// Empty returns the record of a message with no headers and no body.
func (b Block) Empty(sequence uint64, subject string) []byte {
	record := order.AppendUint32(nil, uint32(prefixSize+len(subject)+checksumSize))
	record = order.AppendUint64(record, sequence)
	record = order.AppendUint64(record, uint64(time.Now().UnixNano()))
	record = order.AppendUint16(record, uint16(len(subject)))
	record = append(record, subject...)
	return append(record, b.checksum(record[4:20], []byte(subject))...)
}
