package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"loopx/events"
	"loopx/workers/host"
	"loopx/workers/host/dsh"
	"loopx/workers/host/scripted"
)

// startModel serves a model that answers at once: it writes a new file, and then reports progress.
func (b *bench) startModel() *scripted.Model {
	var files atomic.Int64
	model, err := scripted.Start(func(call scripted.Call) scripted.Reply {
		if call.Step == 1 {
			return scripted.Write(fmt.Sprintf("turn-%d.txt", files.Add(1)), payload)
		}
		return scripted.Result(events.Result{Kind: events.ValidatedProgress, Summary: payload})
	})
	b.check(err)
	b.cleanup(func() { model.Close() })
	return model
}

// useDsh points the world's dsh at the model.
func (w *world) useDsh(model *scripted.Model) {
	w.env = append(w.env, "DEEPSEEK_API_KEY=scripted-model-key", "DEEPSEEK_BASE_URL="+model.URL)
	w.shareRuntimes()
}

func (b *bench) measureDsh(stages []stage) {
	log.Print("  dsh")
	model := b.startModel()
	installed, err := dsh.Install(b.ctx, b.userCache("loopx"), os.Environ(), nil)
	b.check(err)
	var goals []placedGoal
	var trials []func() time.Duration
	for _, s := range stages {
		s.useDsh(model)
		g := s.goal("dsh", smallFiles)
		goals, trials = append(goals, g), append(trials, g.runOnce)
	}
	first := goals[0]
	first.runOnce()
	request, err := host.Verify([]byte(b.output(first.loopx(first.dir, "turn", "show", "--request"))))
	b.check(err)
	alone := bareDsh{world: first.world, runtime: installed, project: first.project(smallFiles), prompt: request.Prompt()}
	flushDisks()

	runs, calls := 2*b.rounds+1, model.Calls()
	took := medians(runs, append(trials, alone.turn)...)
	if calls = model.Calls() - calls; calls != 2*(runs+1)*len(took) {
		b.fatalf("%d turns asked the model %d times, not twice each", (runs+1)*len(took), calls)
	}
	bare := took[len(stages)]
	added := 100 * ratio(took[0]-bare, bare)
	t := table{b.scaleHeader()}
	t.add("dsh alone", millis(bare), absent, absent, absent, absent)
	t.add(scaleRow("`turn run-once` on dsh", absent, took)...)
	t.add("What loopx adds", fmt.Sprintf("%s, %.1f%%", millis(took[0]-bare), added), target("10%", added <= 10),
		millis(took[1]-bare), millis(took[2]-bare), absent)
	t.print(
		"A real dsh turn",
		fmt.Sprintf("Medians of %d turns of dsh %s, from start to exit, on a scripted model that answers at once: "+
			"one step writes a file, and one gives the result. "+
			"Alone, dsh gets the same configuration, prompt and compile cache.", runs, dsh.Version),
	)
}

// bareDsh drives dsh over its JSON-RPC protocol, with nothing of loopx around it.
type bareDsh struct {
	*world
	runtime         dsh.Runtime
	project, prompt string
}

// dshMessage holds what is read of a line that dsh prints.
type dshMessage struct {
	ID     int
	Params struct {
		Status string
		Event  struct {
			Type string
			Data struct{ Reason struct{ Kind string } }
		}
	}
}

// The ids of the calls that make a session.
const (
	initializeID = iota + 1
	promptID
	shutdownID
)

func (d bareDsh) turn() time.Duration {
	type object = map[string]any
	home := d.folder("dsh")
	cmd := d.commandIn(
		home,
		d.runtime.Node,
		d.runtime.Entry(),
		filepath.Join(d.source, "workers/host/dsh/runtime/cordis.yml"),
	)
	cmd.Env = slices.Concat(d.env, []string{
		"DSH_HOME=" + home,
		"DSH_TELEMETRY_DISABLED=1",
		"NODE_COMPILE_CACHE=" + filepath.Join(d.userCache("loopx"), "node-compile-cache"),
	})
	stdin, err := cmd.StdinPipe()
	d.check(err)
	stdout, err := cmd.StdoutPipe()
	d.check(err)
	send := func(id int, method string, params any) {
		d.check(json.NewEncoder(stdin).Encode(host.NewCall(id, method, params)))
	}

	started, ending := time.Now(), ""
	d.check(cmd.Start())
	send(initializeID, "initialize", object{"cwd": d.project, "provider": dsh.DefaultProvider, "model": dsh.DefaultModel})
	lines := bufio.NewScanner(stdout)
	for lines.Buffer(nil, 16<<20); lines.Scan(); {
		switch message := host.Decode[dshMessage](lines.Bytes()); {
		case message.ID == initializeID:
			send(
				promptID,
				"session/prompt",
				object{"sessionId": "bench", "contentBlocks": []object{{"type": "text", "text": d.prompt}}},
			)
		case message.Params.Event.Type == "turn/end":
			ending = message.Params.Event.Data.Reason.Kind
		case message.Params.Status == "idle" && ending != "":
			send(shutdownID, "shutdown", nil)
			stdin.Close()
		}
	}
	if err := cmd.Wait(); err != nil || ending != "completed" {
		d.fatalf("dsh alone ended its turn as %q, and exited with %v", ending, cmd.ProcessState)
	}
	return time.Since(started)
}
