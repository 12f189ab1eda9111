package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

type commit struct{ id, subject string }

// replay is a scratch folder, with loopx's home, the patches and a clone for each goal.
type replay struct {
	options
	root, self string
	// dir is the current goal's clone.
	dir string
}

func newReplay(o options) (*replay, error) {
	loopx, err := exec.LookPath(o.loopx)
	if err != nil {
		return nil, fmt.Errorf("name the binary with -loopx: %w", err)
	}
	r := &replay{options: o}
	r.loopx, err = filepath.Abs(loopx)
	if err != nil {
		return nil, err
	}
	r.repo, err = filepath.Abs(o.repo)
	if err != nil {
		return nil, err
	}
	r.self, err = os.Executable()
	if err != nil {
		return nil, err
	}
	r.root, err = os.MkdirTemp("", "commits-")
	r.dir = r.root
	return r, err
}

func (r *replay) close() {
	if _, err := r.run(context.Background(), r.loopx, "serve", "--stop"); err != nil {
		log.Print(err)
	}
	if r.keep {
		log.Print("kept ", r.root)
	} else if err := os.RemoveAll(r.root); err != nil {
		log.Print(err)
	}
}

// run returns a program's stdout, also if it fails.
func (r *replay) run(ctx context.Context, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = r.dir
	cmd.Stderr = &stderr
	cmd.Env = append(os.Environ(), "LOOPX_HOME="+filepath.Join(r.root, "home"), "LOOPX_SERVER=", "LOOPX_CREDS=", "CI=true")
	out, err := cmd.Output()
	if err != nil {
		return string(out), fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, out, &stderr)
	}
	return string(out), nil
}

// ask decodes loopx's answer. A turn that is refused exits non-zero, and still has one.
func (r *replay) ask(ctx context.Context, answer any, args ...string) error {
	out, failure := r.run(ctx, r.loopx, append(args, "--format", "json")...)
	if err := json.Unmarshal([]byte(out), answer); err != nil {
		return errors.Join(failure, err)
	}
	return nil
}

// history returns the commits, oldest first, and writes the patch of each. A first commit has nothing to start from.
func (r *replay) history(ctx context.Context) (commits []commit, err error) {
	out, err := r.run(ctx, "git", "-C", r.repo, "log", "--first-parent", "--min-parents=1", "--reverse", "--abbrev=10",
		"--format=%h %s", "-n", strconv.Itoa(r.last), "--end-of-options", r.ref, "--")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(out) {
		id, subject, _ := strings.Cut(strings.TrimSpace(line), " ")
		patch, err := r.run(ctx, "git", "-C", r.repo, "diff-tree", "--patch", "--binary", id+"^", id)
		if err != nil {
			return nil, err
		}
		if err := os.WriteFile(filepath.Join(r.root, id), []byte(patch), 0o600); err != nil {
			return nil, err
		}
		commits = append(commits, commit{id, subject})
	}
	if len(commits) == 0 {
		return nil, fmt.Errorf("%s has no commit with a parent at %s: is it a shallow clone?", r.repo, r.ref)
	}
	return commits, nil
}

// checkout moves on to a fresh clone at a revision.
func (r *replay) checkout(ctx context.Context, revision string) (err error) {
	r.dir, err = os.MkdirTemp(r.root, "clone-")
	if err != nil {
		return err
	}
	if _, err := r.run(ctx, "git", "clone", "--quiet", "--no-checkout", r.repo, "."); err != nil {
		return err
	}
	_, err = r.run(ctx, "git", "checkout", "--quiet", "--detach", revision)
	return err
}

// create makes a goal with a todo for each commit.
func (r *replay) create(ctx context.Context, commits []commit) error {
	if err := r.checkout(ctx, commits[0].id+"^"); err != nil {
		return err
	}
	agent, err := json.Marshal([]string{r.self, "-agent", r.root})
	if err != nil {
		return err
	}
	budget := strconv.Itoa(len(commits) + 1)
	args := []string{
		"goal", "create", "--objective", "Make each commit's change", "--validate", r.validate, "--review", "on",
		"--host", "generic-cli", "--host-adapter-command-json", string(agent),
		"--allowed-slots", budget, "--max-turns", budget,
	}
	if _, err := r.run(ctx, r.loopx, append(args, strings.Fields(r.flags)...)...); err != nil {
		return err
	}
	for _, c := range commits {
		if _, err := r.run(ctx, r.loopx, "todo", "add", "--todo-id", c.id, "--text", "Commit: "+c.subject); err != nil {
			return err
		}
	}
	return nil
}

// goal replays commits up to the first whose todo does not complete. The next goal starts from that commit.
func (r *replay) goal(ctx context.Context, commits []commit) (rows []row, err error) {
	if err := r.create(ctx, commits); err != nil {
		return nil, err
	}
	for _, c := range commits {
		row, err := r.turn(ctx, c)
		if err != nil {
			return nil, err
		}
		fmt.Println(row)
		rows = append(rows, row)
		if row.fate != completed {
			return rows, nil
		}
	}
	// The goal's whole change is judged once more, against its start.
	if _, err := r.run(ctx, r.loopx, "run"); err != nil {
		return nil, fmt.Errorf("every todo completed, and the goal did not: %w", err)
	}
	return rows, nil
}

func (r *replay) turn(ctx context.Context, c commit) (row, error) {
	var ran struct {
		Turn  string `json:"turn_id"`
		Error string `json:"error"`
	}
	if err := r.ask(ctx, &ran, "turn", "run-once", "--execute"); err != nil {
		return row{}, err
	}
	var list struct{ Turns []turn }
	if err := r.ask(ctx, &list, "turn", "list", "--last", "1"); err != nil {
		return row{}, err
	}
	t := turn{Reason: ran.Error}
	if ran.Turn != "" && len(list.Turns) > 0 {
		t = list.Turns[0]
	}
	if t.Completed {
		return row{c, t, completed}, nil
	}
	var status struct{ Gates []json.RawMessage }
	if err := r.ask(ctx, &status, "status"); err != nil {
		return row{}, err
	}
	// Whether the commit is red is not for the judge to say.
	if err := r.checkout(ctx, c.id); err != nil {
		return row{}, err
	}
	if _, err := r.run(ctx, "bash", "-o", "pipefail", "-c", r.validate); err != nil {
		return row{c, t, red}, ctx.Err()
	}
	return row{c, t, t.fate(len(status.Gates) > 0)}, nil
}
