package privacy

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"
)

const chunkSize = 64 << 10

// windows are reused, because most files are far smaller than one.
var windows = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Find returns the secrets whose values a stream holds, in the order in which they were given.
// It keeps little of the stream in memory, and stops reading once it has found them all.
func Find(r io.Reader, secrets []Secret) ([]Secret, error) {
	missing := slices.DeleteFunc(slices.Clone(secrets), func(s Secret) bool { return s.Value == "" })
	overlap := 0
	for _, secret := range missing {
		overlap = max(overlap, len(secret.Value)-1)
	}
	window := windows.Get().(*bytes.Buffer)
	defer windows.Put(window)
	window.Reset()
	for more := true; more && len(missing) > 0; {
		window.Next(max(0, window.Len()-overlap))
		_, err := io.CopyN(window, r, chunkSize)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		more = err == nil
		missing = slices.DeleteFunc(missing, func(s Secret) bool { return bytes.Contains(window.Bytes(), []byte(s.Value)) })
	}
	absent := map[string]bool{"": true}
	for _, secret := range missing {
		absent[secret.Value] = true
	}
	return slices.DeleteFunc(slices.Clone(secrets), func(s Secret) bool { return absent[s.Value] }), nil
}
