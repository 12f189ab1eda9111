package state

import "loopx/events"

func (g *Goal) isolate(*events.GoalIsolated) error { return nil }
