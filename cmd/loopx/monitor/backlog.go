package monitor

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"loopx/bus"
)

// backlog asks the bus, on each scrape, how much work waits: the figure to scale a role by.
type backlog struct {
	bus     *bus.Bus
	waiting *prometheus.Desc
}

func newBacklog(b *bus.Bus) backlog {
	const help = "Wake-ups that no process of the role has taken yet."
	return backlog{b, prometheus.NewDesc("loopx_queue_waiting", help, []string{"role", "queue"}, nil)}
}

func (b backlog) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- b.waiting }

func (b backlog) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	queues, _ := b.bus.Backlog(ctx) // without the bus these series are absent, and the others still served
	for _, queue := range queues {
		metrics <- prometheus.MustNewConstMetric(b.waiting, prometheus.GaugeValue, float64(queue.Waiting),
			string(queue.Role), queue.Queue)
	}
}
