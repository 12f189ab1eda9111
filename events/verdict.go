package events

import (
	"cmp"
	"slices"
)

// Status is the validator's judgement.
type Status string

// The judgements. Only Passed counts.
const (
	Passed    Status = "passed"
	NotPassed Status = "failed"
	// Inconclusive follows a timeout or a signal.
	Inconclusive Status = "inconclusive"
	// Unavailable means that the command could not start.
	Unavailable Status = "unavailable"
)

// Run is one execution of a checking command.
type Run struct {
	Command  Command `json:"command"`
	Status   Status  `json:"status"`
	ExitCode int     `json:"exit_code"`
	Duration Seconds `json:"duration_seconds"`
	// Output is the blob that holds what the command printed, redacted.
	Output Digest `json:"output,omitempty"`
}

// Proves reports whether the run, which may be nil, is of this very command and passed.
func (r *Run) Proves(command Command) bool {
	if r == nil || r.Status != Passed || r.ExitCode != 0 {
		return false
	}
	return r.Command.Shell == command.Shell && slices.Equal(r.Command.Argv, command.Argv)
}

// Verdict is the validator's judgement of one tree.
type Verdict struct {
	Status Status `json:"status"`
	// Reason says in words why the status is not "passed".
	Reason string `json:"reason,omitempty"`
	// Attempt is the ValidationClaimed that the verdict answers. One of schema 1 may have none.
	Attempt int `json:"attempt,omitempty"`
	// Tree is what was judged.
	Tree Tree `json:"tree,omitzero,omitempty"`
	// Head is the head that the work was merged onto.
	Head Tree `json:"head,omitzero,omitempty"`
	// Left is the directory after the validator ran, when that broke a boundary. Only schema 1 has it.
	Left Tree `json:"left,omitzero,omitempty"`
	// Run is the goal's validator, or its --done-when check.
	Run *Run `json:"run,omitempty"`
	// Accept is the todo's own check. It decides completion, not the status.
	Accept     *Run        `json:"accept,omitempty"`
	Conflicts  []string    `json:"conflicts,omitempty"`
	Violations []Violation `json:"violations,omitempty"`
}

// FailedRun returns the check that did not pass, or nil. The verdict may be nil too.
func (v *Verdict) FailedRun() *Run {
	if v == nil {
		return nil
	}
	if run := cmp.Or(v.Accept, v.Run); run != nil && run.Status != Passed {
		return run
	}
	return nil
}

// ValidationClaimed is a validator's lease on a goal. It fences every earlier one.
type ValidationClaimed struct {
	Attempt   int    `json:"attempt"`
	Validator string `json:"validator"`
}

// Validated is the verdict on a turn, pass or fail.
type Validated struct {
	Verdict
}
