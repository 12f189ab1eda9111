package bus

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// LimitMemory is for a process that is the embedded server. JetStream keeps the blocks that it has read until
// the next collection, so a large blob would grow the heap by hundreds of megabytes. The limit follows what is
// really live, so that a large store does not keep the collector running. It returns when ctx ends.
func LimitMemory(ctx context.Context) {
	const least, overhead = 200 << 20, 32 << 20
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for {
		metrics.Read(sample)
		live := int64(sample[0].Value.Uint64())
		debug.SetMemoryLimit(max(least, live+live/4+overhead))
		if Sleep(ctx, time.Second) != nil {
			return
		}
	}
}
