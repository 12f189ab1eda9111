package workspace

import (
	"fmt"
	"sync/atomic"
	"time"
)

// meter tells the person about work on files that takes long.
type meter struct {
	files atomic.Int64
	stop  func()
}

func (r *Trees) progress(doing string) *meter {
	stopped := make(chan struct{})
	p := &meter{stop: func() { stopped <- struct{}{} }}
	go func() {
		for wait := time.Second; ; wait = min(3*wait, 15*time.Second) {
			select {
			case <-stopped:
				return
			case <-time.After(wait):
				r.tell(fmt.Sprintf("%s: %d files so far.", doing, p.files.Load()))
			}
		}
	}()
	return p
}

func (r *Trees) tell(text string) {
	if r.Tell != nil {
		r.Tell(text)
	}
}

func (r *Trees) tellOnce(text string) {
	if _, told := r.surveys.told.LoadOrStore(text, true); !told {
		r.tell(text)
	}
}
