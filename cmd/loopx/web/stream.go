package web

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"loopx/bus"
)

const (
	// noticeGap is the least time between two notices to one client. Changes meanwhile become one.
	noticeGap = 250 * time.Millisecond
	// pulse is how often a quiet stream says that it is alive, and whether the bus is.
	pulse = 5 * time.Second
	// stalledAfter is when a client that reads nothing is dropped.
	stalledAfter = 30 * time.Second
)

// Notice says what to read again. It carries no state, so nothing is lost with a connection.
type Notice struct {
	// Goals holds the goals that changed since the last notice.
	Goals []string `json:"goals"`
	// Bus is false while the server is cut off from the bus.
	Bus bool `json:"bus"`
}

// hub shares one reader of the log among all clients. A slow client never holds it up.
type hub struct {
	mu       sync.Mutex
	watchers map[*watcher]bool
}

type watcher struct {
	// changed is guarded by the hub's lock.
	changed map[string]bool
	bell    chan struct{}
}

func (h *hub) follow(ctx context.Context, b *bus.Bus, after uint64) error {
	for message, err := range b.Follow(ctx, bus.Filter{}, after) {
		if err != nil {
			return err
		}
		h.tell(message.GoalID)
	}
	return nil
}

func (h *hub) tell(goalID string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for w := range h.watchers {
		w.changed[goalID] = true
		select {
		case w.bell <- struct{}{}:
		default:
		}
	}
}

func (h *hub) watch() (w *watcher, stop func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watchers == nil {
		h.watchers = map[*watcher]bool{}
	}
	w = &watcher{changed: map[string]bool{}, bell: make(chan struct{}, 1)}
	h.watchers[w] = true
	return w, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.watchers, w)
	}
}

// take returns the goals that changed since it was last called for w.
func (h *hub) take(w *watcher) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	goals := slices.AppendSeq([]string{}, maps.Keys(w.changed))
	slices.Sort(goals)
	clear(w.changed)
	return goals
}

// stream sends server-sent events. The first goes out at once, and no later change is missed.
func (s *Server) stream(w http.ResponseWriter, r *http.Request) {
	watcher, stop := s.hub.watch()
	defer stop()
	w.Header().Set("Content-Type", "text/event-stream")
	control := http.NewResponseController(w)
	for r.Context().Err() == nil {
		notice := Notice{Goals: s.hub.take(watcher), Bus: s.node.Store.Bus.Connected()}
		encoded, _ := json.Marshal(notice)                         // strings and a bool
		_ = control.SetWriteDeadline(time.Now().Add(stalledAfter)) // a failure shows in the flush
		fmt.Fprintf(w, "data: %s\n\n", encoded)
		if control.Flush() != nil {
			return
		}
		gap := time.After(noticeGap)
		select {
		case <-watcher.bell:
		case <-time.After(pulse):
		case <-r.Context().Done():
		}
		<-gap
	}
}
