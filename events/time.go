package events

import (
	"encoding/json"
	"time"
)

// Time is an instant in microseconds since the Unix epoch. JSON shows it as RFC 3339 in UTC.
// Zero means "not set".
type Time int64

// At converts a clock reading.
func At(t time.Time) Time { return Time(t.UnixMicro()) }

// Std converts back to a clock reading, in UTC.
func (t Time) Std() time.Time { return time.UnixMicro(int64(t)).UTC() }

// Add returns the instant d later.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Microseconds()) }

// Sub returns the time that passed from earlier to t.
func (t Time) Sub(earlier Time) time.Duration { return time.Duration(t-earlier) * time.Microsecond }

func (t Time) String() string { return t.Std().Format(time.RFC3339) }

// MarshalJSON implements json.Marshaler.
func (t Time) MarshalJSON() ([]byte, error) { return t.Std().MarshalJSON() }

// UnmarshalJSON implements json.Unmarshaler.
func (t *Time) UnmarshalJSON(text []byte) error {
	var parsed time.Time
	if err := json.Unmarshal(text, &parsed); err != nil {
		return err
	}
	*t = At(parsed)
	return nil
}

// Seconds is a span of time, as the command line takes it.
type Seconds float64

// Duration converts to the standard type.
func (s Seconds) Duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

// AheadOf reports whether t lies further in the future than a difference between two clocks explains.
func (t Time) AheadOf(now Time) bool { return t > now.Add(clockSlack) }
