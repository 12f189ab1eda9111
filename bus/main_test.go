package bus_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"testing"

	"go.uber.org/goleak"

	"loopx/bus"
	"loopx/bus/bustest"
)

// commandName is argv[0] of this binary when it stands in for a loopx command.
const commandName = "command"

func TestMain(m *testing.M) {
	bus.RunHelper()
	bustest.RunNode()
	if os.Args[0] == commandName {
		if err := command(context.Background(), os.Args[1], os.Args[2]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	_ = flag.Set("test.parallel", "8") // The slow tests mostly wait for elections and leases.
	// A server that has ended is reaped once it exits, which the race detector delays by a second.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/exec.(*Cmd).Wait"))
}

// command stops the home's bus, or creates the goal of that name.
func command(ctx context.Context, home, word string) error {
	if word == "stop" {
		_, err := bus.Stop(ctx, home)
		return err
	}
	b, err := bus.Connect(ctx, bus.Options{Home: home})
	if err != nil {
		return err
	}
	defer b.Close()
	_, err = b.Append(ctx, word, 0, decision(word, "GoalCreated"))
	return err
}
