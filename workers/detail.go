package workers

import (
	"context"
	"encoding/json"
	"errors"

	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
	"loopx/projections"
	"loopx/workers/host"
)

// TurnDetail is a turn's record with the blobs that it names.
type TurnDetail struct {
	*projections.Turn
	// Request is the signed request exactly as the host got it, and Prompt what a model makes of it.
	Request json.RawMessage `json:"request,omitempty"`
	Prompt  string          `json:"prompt,omitempty"`
	Diff    string          `json:"diff,omitempty"`
	// Output is what the validator printed, and AcceptOutput what the todo's own check did.
	Output       string `json:"output,omitempty"`
	AcceptOutput string `json:"accept_output,omitempty"`
	// Missing lists the blobs that are no longer stored.
	Missing []events.Digest `json:"missing,omitempty"`
}

// Detail returns all that is stored of a turn or a check.
func Detail(ctx context.Context, s *store.Store, head *store.Head, turnID string) (TurnDetail, error) {
	turn, err := projections.FindTurn(ctx, s, head, turnID)
	if err != nil {
		return TurnDetail{}, err
	}
	detail := TurnDetail{Turn: turn}
	read := func(digest events.Digest) []byte {
		if digest == "" || err != nil {
			return nil
		}
		var content []byte
		if content, err = s.Bus.Blob(ctx, digest); errors.Is(err, bus.ErrNoBlob) {
			detail.Missing, err = append(detail.Missing, digest), nil
		}
		return content
	}
	detail.Diff = string(read(turn.Change.Diff))
	if verdict := turn.Verdict; verdict != nil && verdict.Run != nil {
		detail.Output = string(read(verdict.Run.Output))
		if verdict.Accept != nil {
			detail.AcceptOutput = string(read(verdict.Accept.Output))
		}
	}
	if signed := read(turn.Envelope); signed != nil {
		request, err := host.Verify(signed)
		if err != nil {
			return detail, err
		}
		detail.Request, detail.Prompt = signed, request.Prompt()
	}
	return detail, err
}
