package feed_test

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"loopx/aggregates/goaltest"
	"loopx/bus"
	"loopx/bus/bustest"
	"loopx/cmd/loopx/loopxtest"
	"loopx/events"
)

// In each round the subscriber is killed with events still to come: the test reads only part of what
// it has appended, and a pipe holds little. In every other round the server is killed under it first.
func TestAKilledSubscriberMissesNoneOfTenThousandEvents(t *testing.T) {
	t.Parallel()
	for _, resume := range []string{"--durable", "--after"} {
		t.Run(resume, func(t *testing.T) {
			t.Parallel()
			w := loopxtest.New(t)
			log := goaltest.Long(t, "g", 10_000).Messages
			var got []events.Event
			var appended, seen uint64
			for round, batch := range slices.Collect(slices.Chunk(log, bus.MaxBatch)) {
				place := map[string]string{"--durable": "counter", "--after": fmt.Sprint(seen)}[resume]
				subscriber, output := start(w, loopxtest.Binary(), "events", "--follow", "--format", "json", resume, place)
				lines := bufio.NewReader(output)
				take := func(text string) {
					for _, e := range parse(t, text) {
						if e.Version > seen+1 || resume == "--after" && e.Version <= seen ||
							e.Hash != events.DigestOf(log[e.Version-1].Body) {
							t.Fatalf("round %d: event %d came after %d", round, e.Version, seen)
						}
						got, seen = append(got, e), max(seen, e.Version)
					}
				}
				readTo := func(version uint64) {
					for seen < version {
						line, err := lines.ReadString('\n')
						check(t, err)
						take(line)
					}
				}

				var err error
				appended, err = w.Store().Bus.Append(t.Context(), "g", appended, batch)
				check(t, err)
				if readTo(seen + 1); round%2 == 1 {
					killServer(w)
				}
				if readTo(appended - 400); int(appended) == len(log) {
					readTo(appended)
				}
				check(t, subscriber.Process.Kill())
				rest, err := io.ReadAll(lines)
				check(t, err)
				take(string(rest))
				_, err = w.Store().Bus.LastSequence(t.Context()) // waits for the server to be back
				check(t, err)
			}
			if repeats := len(got) - len(log); repeats < 0 || repeats > 11*256 {
				t.Errorf("%d events came as %d", len(log), len(got))
			}
		})
	}
}

func TestAnOrderlyStopRepeatsNothing(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	follower := w.Start("events", "--follow", "--goal-id", "g", "--durable", "tidy")
	follower.Stderr.Await("no goal g yet")
	w.Goal("g")
	follower.Stdout.Await("TodoAdded")
	if result := follower.Stop(syscall.SIGTERM); result.Code != 0 {
		t.Fatalf("got %+v", result)
	}
	w.Must("goal", "pause", "--goal-id", "g")
	if log := parse(
		t,
		w.Must("events", "--goal-id", "g", "--durable", "tidy", "--format", "json"),
	); len(log) != 1 ||
		log[0].Type != "GoalPaused" {
		t.Errorf("got %+v", log)
	}
}

func TestAClosedPipeEndsItQuietly(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	w.Goal("short")
	goaltest.Long(t, "long", 2000).Save(w.Store().Bus)
	for _, flags := range [][]string{{"--goal-id", "long"}, {"--goal-id", "short", "--follow"}} {
		command, output := start(w, append([]string{loopxtest.Binary(), "events", "--format", "json"}, flags...)...)
		_, err := bufio.NewReader(output).ReadString('\n')
		check(t, err)
		output.Close()
		if err := command.Wait(); err != nil || fmt.Sprint(command.Stderr) != "" {
			t.Errorf("%s: %v, %s", flags, err, command.Stderr)
		}
	}
}

func TestRealOutputFitsTheSchema(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	w.Goal("g", append(w.Host(`date >> work; result validated_progress '"todo_complete":true'`), "--done-when", "true")...)
	w.Must("run", "--goal-id", "g")
	w.Must("replan", "--goal-id", "g", "--constraint", "No network", "--todo", "Work offline")
	w.Must("decision", "add", "--goal-id", "g", "--text", "Use a file")
	for _, host := range []string{"exit 7", "result user_action_required"} {
		w.Run(append([]string{"turn", "run-once", "--goal-id", "g", "--execute", "--max-attempts", "1"}, w.Host(host)...)...)
	}
	w.Must("goal", "set", "--goal-id", "g", "--max-turns", "9")
	w.Must("goal", "cancel", "--goal-id", "g")

	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile(filepath.Join(loopxtest.Root(), "docs", "schema", "event.schema.json"))
	check(t, err)
	validate := func(line string) error {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(line))
		check(t, err)
		return schema.Validate(value)
	}
	output, types := w.Must("events", "--format", "json"), map[events.Type]bool{}
	for line := range strings.Lines(output) {
		check(t, validate(line))
		kind := parse(t, line)[0].Type
		if types[kind] = true; kind == "QuotaDebited" &&
			validate(strings.Replace(line, `"slots":1`, `"slots":"one"`, 1)) == nil {
			t.Error("the schema does not look at the data")
		}
	}
	if len(types) < 20 || !types["QuotaDebited"] {
		t.Errorf("only these were checked: %v", types)
	}
}

func TestAFleetsSubscriberAndSchedulerUseTheirOwnCredentials(t *testing.T) {
	t.Parallel()
	w, cluster := loopxtest.New(t), bustest.StartCluster(t)
	as := func(role bus.Role) *loopxtest.World {
		return w.With("LOOPX_SERVER="+cluster.ServerURL(), "LOOPX_CREDS="+cluster.CredsFile(role))
	}
	operator, subscriber, pager := as(bus.Operator), as(bus.Subscriber), newReceiver(t)
	pager.add(operator, "--type", "TodoAdded")
	if result := subscriber.Run(
		"webhook",
		"list",
	); result.Code != 1 ||
		!strings.Contains(result.Stderr, "a subscriber may not") {
		t.Errorf("got %+v", result)
	}
	follower := subscriber.Start("events", "--follow", "--durable", "remote", "--format", "json")
	scheduler := as(bus.Scheduler).Start("scheduler")
	operator.Goal("g")
	follower.Stdout.Await("TodoAdded")
	pager.await("The todo")

	as(bus.Scheduler).Start("webhook", "deliver")
	scheduler.Stop(syscall.SIGKILL)
	follower.Stop(syscall.SIGTERM)
	operator.Must("todo", "add", "--goal-id", "g", "--text", "After the kill")
	pager.await("After the kill")
	if log := parse(
		t,
		subscriber.Must("events", "--durable", "remote", "--format", "json"),
	); len(log) != 1 ||
		log[0].Version != 3 {
		t.Errorf("got %+v", log)
	}
	subscriber.Must("events", "durable", "remove", "remote")
}
