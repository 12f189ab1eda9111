package state

import "loopx/events"

func (g *Goal) readSource(data *events.SourceRead) { g.Source = data.Source }
