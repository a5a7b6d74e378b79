package authority

import (
	"fmt"
	"strconv"

	"github.com/vicar/vicar/internal/policy"
	"github.com/vicar/vicar/internal/rawjson"
)

// Turn decides whether a grant may call its model once more.
func (r *Run) Turn(id string, now int64) (*Step, error) {
	g := r.grants.get(id)
	event := &Event{Type: EventTurn, Grant: id}
	if refusal := first(r.closed(g, now), r.exhausted(g, now, policy.Turns, policy.Tokens)); refusal != nil {
		return deny(g, event, refusal), nil
	}
	step := allow(event)
	step.TokensLeft, _ = r.left(g, policy.Tokens, now)
	return step, nil
}

// Usage records the tokens of a model call, even past the budget or the grant's end: they are spent already.
func (r *Run) Usage(id string, tokens int64, model string) (*Step, error) {
	if tokens < 0 {
		return nil, fmt.Errorf("%w: tokens must be 0 or more", ErrInvalid)
	}
	return allow(&Event{Type: EventUsage, Grant: id, Rare: &Rare{Tokens: tokens, Model: brief(model)}}), nil
}

// body encodes an event. The two above are half of an agent's events, so once allowed they skip reflection.
func (e *Event) body() []byte {
	if e.Decision != Allow || (e.Type != EventTurn && e.Type != EventUsage) {
		return encode(e)
	}
	body := append(make([]byte, 0, len(e.Note)+80), '{')
	if e.Type == EventUsage {
		body = strconv.AppendInt(append(body, `"tokens":`...), e.Tokens, 10)
		if e.Model != "" {
			body = rawjson.AppendQuote(append(body, `,"model":`...), e.Model)
		}
		if e.Note != nil {
			body = append(body, ',')
		}
	}
	if e.Note != nil {
		body = append(append(body, `"note":`...), e.Note...)
	}
	return append(body, '}')
}
