package tools

import (
	"context"
	"encoding/json"
)

// A desk is what a server's calls share: its earlier answers, and the turns at reading large files.
type desk struct {
	answers cache
	large   turns
}

func newDesk() *desk { return &desk{large: make(turns, largeCallsAtOnce)} }

func (d *desk) answer(ctx context.Context, t tool, sent json.RawMessage) (json.RawMessage, error) {
	work := func(ctx context.Context) (json.RawMessage, error) {
		result, err := t.call(ctx, sent)
		if err != nil {
			return nil, err
		}
		return result.JSON(), nil
	}
	if t.effects == runsOwnPrograms || t.effects == runsUsersProgram {
		return work(ctx) // it may take hours, and must not hold a turn
	}
	question := t.name + string(sent)
	if answer, ok := d.answers.recall(question); ok {
		return answer, nil
	}
	end, err := d.large.take(ctx, sent)
	if err != nil {
		return nil, err
	}
	defer end()
	if t.effects != readsFiles {
		return work(ctx)
	}
	return d.answers.answer(ctx, question, work) // the call that it waited for may have asked the same
}
