// Command commits measures how often the judge holds up honest work. It replays a repository's commits as the turns
// of a goal, in a scratch clone, with an agent that makes each commit's change and a reviewer that approves everything.
//
//	cd cmd/bench
//	go run ./commits -repo ~/src/project -validate "go test ./..." -last 50
//
// The repository's own tests run on this machine, so replay only what you trust.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
)

type options struct {
	repo, ref, validate, flags, loopx string
	last                              int
	keep                              bool
}

func main() {
	log.SetFlags(0)
	var o options
	flag.StringVar(&o.repo, "repo", "", "the git repository, which is only read")
	flag.StringVar(&o.ref, "ref", "HEAD", "the last commit to replay")
	flag.IntVar(&o.last, "last", 50, "how many commits to replay, following first parents")
	flag.StringVar(&o.validate, "validate", "", "the project's test command, as a shell line")
	flag.StringVar(&o.flags, "flags", "", "more flags for the goal, split at spaces")
	flag.StringVar(&o.loopx, "loopx", "loopx", "the binary to measure")
	flag.BoolVar(&o.keep, "keep", false, "keep the scratch folder, with the goals' logs")
	patches := flag.String("agent", "", "be the agent, with the patches in this folder (loopx calls this)")
	flag.Parse()

	var err error
	if *patches != "" {
		err = act(*patches)
	} else {
		err = measure(o)
	}
	if err != nil {
		log.Fatal("commits: ", err)
	}
}

func measure(o options) error {
	if o.repo == "" || o.validate == "" || o.last < 1 {
		return errors.New(`give -repo DIR, -validate "COMMAND" and a -last of 1 or more`)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	rows, err := replayAll(ctx, o)
	if err == nil {
		fmt.Print(summary(rows))
	}
	return err
}

func replayAll(ctx context.Context, o options) (rows []row, err error) {
	r, err := newReplay(o)
	if err != nil {
		return nil, err
	}
	defer r.close()
	commits, err := r.history(ctx)
	if err != nil {
		return nil, err
	}
	for len(rows) < len(commits) {
		more, err := r.goal(ctx, commits[len(rows):])
		if err != nil {
			return nil, err
		}
		rows = append(rows, more...)
	}
	return rows, nil
}
