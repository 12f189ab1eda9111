package main

import (
	"fmt"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

// The queues of DBOS's two workers, and the workflow that both run.
const (
	workQueue    = "work"
	checkQueue   = "check"
	stepWorkflow = "step"
)

// handOver is a step, and what remains of its goal.
type handOver struct {
	Payload string
	Left    int
}

// queueSetups does a fleet's work on DBOS in the cheapest way that is durable. A step is a workflow with no step
// inside it, and enqueues the next for the other worker, so nothing polls for a result and there is no scheduler.
func (p *postgres) queueSetups() (setups []*setup) {
	for _, pool := range []int{8, 20} {
		for _, poll := range []time.Duration{time.Millisecond, 5 * time.Millisecond, 20 * time.Millisecond} {
			schema := fmt.Sprintf("queues%d_%d", pool, poll.Milliseconds())
			setups = append(setups, &setup{
				name: fmt.Sprintf("polls every %s, %d connections a worker", poll, pool),
				run: func(goals, turns int) (took time.Duration) {
					// Workers poll for as long as they live, which would slow whatever is measured next.
					p.check(p.scope("dbos-queues", func(b *bench) {
						took = p.runQueues(b, schema, pool, poll, goals, turns)
					}))
					return took
				},
			})
		}
	}
	return setups
}

func (p *postgres) runQueues(b *bench, schema string, pool int, poll time.Duration, goals, turns int) time.Duration {
	finished := make(chan error, goals)
	worker := func(own, other string) dbos.Context {
		app := b.newDBOS(p.address, schema, pool, own)
		dbos.RegisterWorkflow(app, func(ctx dbos.Context, in handOver) (string, error) {
			var err error
			if in.Left > 1 {
				_, err = dbos.Enqueue[string](ctx, other, stepWorkflow, handOver{payload, in.Left - 1})
			}
			if in.Left == 1 || err != nil {
				finished <- err
			}
			return payload, err
		}, dbos.WithWorkflowName(stepWorkflow))
		dbos.ListenQueues(app, own)
		b.check(dbos.Launch(app))
		_, err := dbos.RegisterQueue(app, own, dbos.WithQueueBasePollingInterval(poll))
		b.check(err)
		return app
	}
	first := worker(workQueue, checkQueue)
	worker(checkQueue, workQueue)
	run := func(goals, turns int) time.Duration {
		return b.inParallel(goals, func(int) error {
			if _, err := dbos.Enqueue[string](first, workQueue, stepWorkflow, handOver{payload, 2 * turns}); err != nil {
				return err
			}
			return <-finished
		})
	}
	run(1, 1) // A worker takes a moment to find a new queue.

	before := p.count(schema + ".workflow_status")
	took := run(goals, turns)
	if steps := p.count(schema+".workflow_status") - before; steps != 2*goals*turns {
		b.fatalf("DBOS recorded %d steps for %d turns", steps, goals*turns)
	}
	return took
}
