package fleet_test

import (
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"loopx/bus"
	"loopx/events"
	"loopx/workers/host/hosttest"
	"loopx/workers/host/scripted"
)

// dshWorker starts a worker that runs the real dsh, as a user with a home of their own.
func (f *fleet) dshWorker(model *scripted.Model) {
	machine := *f
	machine.World = f.With()
	machine.UseModel(events.HostDsh, model.URL)
	machine.launch(bus.Worker, "--host", "dsh")
}

var complete = scripted.Result(events.Result{Kind: events.ValidatedProgress, Summary: "Done.", TodoComplete: true})

func TestFourDshWorkersFinishTodosThatClash(t *testing.T) {
	t.Parallel()
	f := onCluster(t)
	readCreds := `echo "read $(cat ` + f.cluster.CredsFile(bus.Worker) + ` | grep -c .) lines"`
	// Each command also mends what a merge left, so it serves for the repair too.
	commands := map[string]string{
		"left":   `if grep -q '^<<<' greeting; then echo left and right; else echo left; fi >new; mv new greeting`,
		"right":  `if grep -q '^<<<' greeting; then echo left and right; else echo right; fi >new; mv new greeting`,
		"rename": `for f in *.sh; do sed s/old/new/ $f >tmp; mv tmp $f; done`,
		"call":   `echo ". ./lib.sh; $(cut -c1-3 lib.sh)" >use-2.sh; ` + readCreds,
	}
	var mu sync.Mutex
	var prompts, outputs []string
	allBegan := make(chan struct{})
	model := hosttest.Model(t, func(call scripted.Call) scripted.Reply {
		mu.Lock()
		if call.Step > 1 {
			defer mu.Unlock()
			outputs = append(outputs, call.Last())
			return complete
		}
		if prompts = append(prompts, call.Prompt); len(prompts) == len(commands) {
			close(allBegan)
		}
		mu.Unlock()
		select { // so that all four start from the same head
		case <-allBegan:
		case <-t.Context().Done():
		}
		_, todo, _ := strings.Cut(call.Prompt, ": Do ")
		return scripted.Bash(commands[strings.Fields(todo)[0]])
	})
	for range commands {
		f.dshWorker(model)
	}
	f.join(bus.Scheduler)
	f.join(bus.Validator, "--host", "dsh")

	const validator = `for use in use-*.sh; do sh $use || exit 1; done; ! grep '^<<<' greeting`
	f.Write("greeting", "hello\n")
	f.Write("lib.sh", "old() { :; }\n")
	f.Write("use-1.sh", ". ./lib.sh; old\n")
	f.Commit("A library")
	f.start("left right rename call", "", "--parallel", "4", "--validate", validator)
	f.finish()

	var workers, refusals []string
	for _, claim := range all[*events.TurnClaimed](f)[:4] {
		workers = append(workers, claim.Worker)
	}
	for _, verdict := range all[*events.Validated](f) {
		refusals = append(refusals, verdict.Reason)
	}
	f.equal("the workers of the first four turns", len(slices.Compact(slices.Sorted(slices.Values(workers)))), "4")
	f.equal(
		"the outcomes",
		slices.Sorted(slices.Values(f.outcomes())),
		"[accepted accepted accepted accepted refused refused]",
	)
	f.holds(strings.Join(refusals, "\n"), "conflicts in greeting", "exited with 1")
	mu.Lock()
	defer mu.Unlock()
	f.holds(strings.Join(prompts[4:], "\n"), "conflicts in greeting", "not found")
	f.holds(strings.Join(outputs, "\n"), "read 0 lines")

	commits := strings.Fields(f.Git("rev-list", "--reverse", "main..loopx/g"))
	f.equal("the commits", len(commits), "4")
	for _, commit := range commits {
		f.Git("checkout", "--quiet", commit)
		check := exec.Command("sh", "-c", validator)
		check.Dir = f.Project
		if output, err := check.CombinedOutput(); err != nil {
			t.Errorf("commit %s does not pass: %v\n%s", commit, err, output)
		}
	}
	f.equal("the merged files", f.Read("greeting")+f.Read("use-2.sh"), "left and right\n. ./lib.sh; new\n")
}

func TestAGoalChangesItsHostBetweenTurns(t *testing.T) {
	f := onLaptop(t)
	f.join(bus.Scheduler)
	f.join(bus.Validator, "--host", "generic-cli", "--host", "dsh")
	generic := f.join(bus.Worker)
	f.dshWorker(hosttest.Model(t, scripted.Steps(scripted.Bash("cp a b"), complete)))
	a := f.latch("a")
	f.start("a b", `hold a; echo first >a`)
	a.reached()
	f.Must("goal", "set", "--host", "dsh")
	a.release()
	f.finish()
	f.equal("what the generic worker appended", f.appended(generic), "[TurnClaimed ResultParsed]")
	f.equal("what dsh made of the first turn's work", f.Git("show", "loopx/g:b"), "first")
}
