package pullrequest

import (
	"cmp"
	"context"

	"loopx/aggregates/store"
	"loopx/cmd/loopx/forge"
	"loopx/projections"
)

// Preview returns what a new pull request would say. It changes nothing, here or on the forge.
func (p *Publisher) Preview(ctx context.Context) (forge.Proposal, error) {
	head, err := p.load(ctx)
	if err != nil {
		return forge.Proposal{}, err
	}
	text, err := p.writerOf(ctx, head)
	if err != nil {
		return forge.Proposal{}, err
	}
	return p.proposal(text), nil
}

func (p *Publisher) writerOf(ctx context.Context, head *store.Head) (writer, error) {
	evidence, err := projections.EvidenceOf(ctx, p.Goals.Node.Observer, head)
	if err != nil {
		return writer{}, err
	}
	issue, err := p.reference(ctx, head.Source.Issue)
	return writer{goal: head.Goal, evidence: evidence, redact: p.Redact, issue: issue}, err
}

func (p *Publisher) proposal(text writer) forge.Proposal {
	return forge.Proposal{
		Title: cmp.Or(p.Title, text.title()), Body: text.description(""), Branch: p.Branch, Base: p.Base,
		Draft: p.Draft || !text.goal.Done,
	}
}
