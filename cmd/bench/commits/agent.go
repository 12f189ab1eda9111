package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// act is the host's program. It applies the patch that is named for its todo, and approves in a review.
func act(patches string) error {
	var request struct {
		Key      string `json:"turn_key"`
		Envelope struct {
			Capsule struct {
				Brief struct {
					Purpose string `json:"purpose"`
				} `json:"brief"`
			} `json:"contract_capsule"`
		} `json:"turn_envelope"`
	}
	if err := json.NewDecoder(os.Stdin).Decode(&request); err != nil {
		return fmt.Errorf("reading the request: %w", err)
	}
	result := map[string]any{
		"schema_version": "loopx_turn_result_v0",
		"turn_key":       request.Key,
		"result_kind":    "validated_progress",
		"summary":        "Done.",
	}
	if request.Envelope.Capsule.Brief.Purpose == "review" {
		result["review"] = map[string]string{"verdict": "approve"}
		return json.NewEncoder(os.Stdout).Encode(result)
	}
	patch := filepath.Join(patches, os.Getenv("LOOPX_TODO_ID"))
	apply := exec.CommandContext(context.Background(), "git", "apply", "--allow-empty", "--whitespace=nowarn", patch)
	apply.Stderr = os.Stderr
	if err := apply.Run(); err != nil {
		return fmt.Errorf("applying %s: %w", patch, err)
	}
	result["todo_complete"] = true
	return json.NewEncoder(os.Stdout).Encode(result)
}
