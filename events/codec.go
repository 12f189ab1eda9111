package events

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
)

// MaxSize is the largest stored event. It stays below the default message limit of NATS.
const MaxSize = 768 << 10

// ErrNewer marks an event that a later loopx wrote.
var ErrNewer = errors.New("written by a newer loopx: upgrade loopx to read this goal")

// ErrTooLarge marks an event beyond MaxSize.
var ErrTooLarge = fmt.Errorf(
	"an event may hold %d KiB at most: put long text in a file and name the file", MaxSize>>10)

// Encode returns the stored form of e, one MessagePack map, and sets e.Hash.
func Encode(e *Event) ([]byte, error) {
	stored, err := Marshal(struct {
		Header
		Data Data `json:"data"`
	}{e.Header, e.Data})
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", e.Type, err)
	}
	if len(stored) > MaxSize {
		return nil, ErrTooLarge
	}
	e.Hash = DigestOf(stored)
	return stored, nil
}

// Decode reads a stored event of any schema, in today's shape. With ErrNewer, the header and hash
// are still valid.
func Decode(stored []byte) (Event, error) {
	if len(stored) > MaxSize {
		return Event{}, ErrTooLarge
	}
	if _, err := skipValue(stored, 0, false); err != nil {
		return Event{}, fmt.Errorf("not an event: %w", err)
	}
	var envelope struct {
		Header
		Data msgpack.RawMessage `json:"data"`
	}
	headerKnown, err := unmarshalKnown(stored, &envelope)
	if err != nil {
		return Event{}, fmt.Errorf("not an event: %w", err)
	}
	e := Event{Header: envelope.Header, Hash: DigestOf(stored)}
	e.Type = e.Type.Lifted()
	data, typeKnown := e.Type.New()
	if !typeKnown || e.SchemaVersion > Schema {
		return e, newer(e.Header)
	}
	dataKnown, err := unmarshalKnown(envelope.Data, data)
	if err != nil {
		return Event{}, fmt.Errorf("not a %s event: %w", e.Type, err)
	}
	if e.SchemaVersion < Schema {
		liftData(data)
	} else if !headerKnown || !dataKnown || hasUnknownStep(data) {
		return e, newer(e.Header)
	}
	e.Data = data
	return e, nil
}

func newer(h Header) error {
	return fmt.Errorf("event %d (%q, schema %d) was %w", h.Version, h.Type, h.SchemaVersion, ErrNewer)
}

func hasUnknownStep(data Data) bool {
	started, is := data.(*TurnStarted)
	return is && slices.ContainsFunc(started.Steps, func(step Step) bool { return !slices.Contains(Steps, step) })
}

// unmarshalKnown is Unmarshal, and reports whether every stored field had a place to go.
func unmarshalKnown[T any](stored []byte, pointer T) (known bool, err error) {
	if unmarshal(stored, pointer, true) == nil {
		return true, nil
	}
	return false, Unmarshal(stored, pointer)
}

// Marshal encodes value as MessagePack, with the field names of its JSON form.
func Marshal[T any](value T) ([]byte, error) {
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	buffer := bytes.NewBuffer(make([]byte, 0, 512))
	encoder.Reset(buffer)
	encoder.SetCustomStructTag("json")
	encoder.UseCompactInts(true)
	err := encoder.Encode(value)
	return buffer.Bytes(), err
}

// CheckNesting refuses MessagePack from outside that would overflow the decoder's stack, or claims more than it has.
func CheckNesting(stored []byte) error {
	_, err := skipValue(stored, 0, true)
	return err
}

// Unmarshal is the inverse of Marshal.
func Unmarshal[T any](stored []byte, pointer T) error { return unmarshal(stored, pointer, false) }

func unmarshal[T any](stored []byte, pointer T, strict bool) error {
	decoder := msgpack.GetDecoder()
	defer msgpack.PutDecoder(decoder)
	decoder.Reset(bytes.NewReader(stored))
	decoder.SetCustomStructTag("json")
	decoder.DisallowUnknownFields(strict)
	return decoder.Decode(pointer)
}

// UnmarshalJSON reads the JSON form of an event, with its payload typed.
func (e *Event) UnmarshalJSON(text []byte) error {
	var header Header
	if err := json.Unmarshal(text, &header); err != nil {
		return err
	}
	data, known := header.Type.New()
	if !known {
		return fmt.Errorf("event type %q was %w", header.Type, ErrNewer)
	}
	type plain Event
	e.Data = data
	return json.Unmarshal(text, (*plain)(e))
}
