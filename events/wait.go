package events

import "time"

// clockSlack is how far the clocks of two machines may differ. It decides which slots a stored start
// found free, so it is part of the schema: a larger value could void one.
const clockSlack = time.Minute

// Delay is a wait, with the time at which it was set. (Wait is a result kind.)
type Delay struct {
	Since Time `json:"since"`
	Until Time `json:"until"`
}

// Holds reports whether the wait still lasts. One that was set by a clock that ran ahead is void.
func (d Delay) Holds(now Time) bool {
	return now < d.Until && !d.Since.AheadOf(now)
}
