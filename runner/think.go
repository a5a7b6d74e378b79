package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/vicar/vicar"
	"github.com/vicar/vicar/internal/policy"
)

const (
	maxInterruptions = 2
	retryPause       = 250 * time.Millisecond
	// bytesPerToken errs towards charging too much, where a provider reports no usage.
	bytesPerToken = 3
)

// think has the model take a turn.
func (a *agent) think(ctx context.Context) error {
	model, err := a.modelOf(a.info.Agent, a.modelName)
	if err != nil {
		return err
	}
	if err := a.grant.Turn(a.flushing(ctx)); err != nil {
		return err
	}
	a.compact(a.config.MaxHistory)
	request := &Request{Agent: a.info.Agent, System: a.system, Messages: a.history, Tools: a.offer.specs, OnText: a.drafts()}
	for attempt := 0; ; attempt++ {
		left, capped, err := a.left(ctx, policy.Tokens)
		if err != nil || (capped && left == 0) {
			// With no tokens left, the next turn is refused.
			return err
		}
		if request.MaxTokens = a.config.MaxTokens; capped {
			request.MaxTokens = min(left, cmp.Or(request.MaxTokens, DefaultMaxTokens))
		}
		err = a.generate(ctx, model, request)
		if !errors.Is(err, ErrInterrupted) || attempt == maxInterruptions {
			return err
		}
		a.tell(Event{Type: Notice, Message: err.Error() + "; asking again"})
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(retryPause << attempt):
		}
	}
}

// left gives how much the grant has left of a budget, if that has a cap.
func (a *agent) left(ctx context.Context, budget policy.Counter) (left int64, capped bool, err error) {
	if _, capped = a.info.Remaining[budget.String()]; !capped {
		return 0, false, nil
	}
	info, err := a.grant.Info(ctx)
	if err != nil {
		return 0, true, err
	}
	left, err = info.Remaining[budget.String()].Int64()
	return left, true, err
}

// generate asks the model once, and charges whatever that took.
func (a *agent) generate(ctx context.Context, model Model, request *Request) error {
	a.tell(Event{Type: Thinking})
	response, failure := model.Generate(ctx, request)
	if response == nil {
		return fmt.Errorf("model %s: %w", a.modelName, cmp.Or(failure, errors.New("it gave no response")))
	}
	tokens := response.Tokens
	if tokens <= 0 {
		tokens = estimate(request, response)
	}
	noted := ctx
	if failure != nil {
		failure = fmt.Errorf("model %s: %w", a.modelName, failure)
	} else if a.openTurn(saidIn(response)); len(a.current.steps) > 0 {
		// Calls are recorded before they are made, so that they keep their keys. An answer is checked first.
		noted = a.noting(ctx, entry{Said: a.kept(&a.current.said)})
	}
	err := a.grant.Usage(noted, tokens, a.modelName)
	if errors.Is(err, vicar.ErrConflict) {
		// The turn is not ours to record any more, but its tokens are spent.
		_ = a.grant.Usage(ctx, tokens, a.modelName)
	}
	a.tellWithState(ctx, Event{Type: Turn, Tokens: tokens})
	return cmp.Or(err, failure)
}

func saidIn(response *Response) said {
	s := said{Text: response.Text, State: response.State, truncated: response.Truncated}
	for _, call := range response.Calls {
		s.Calls = append(s.Calls, wish{ToolCall: call})
	}
	if s.truncated && len(s.Calls) > 0 {
		// A call that was cut short may look whole, or blank. Left unclosed, it is refused as malformed.
		last := &s.Calls[len(s.Calls)-1]
		last.Args = cmp.Or(strings.TrimRight(last.Args, "} \t\r\n"), "{")
	}
	return s
}

func estimate(request *Request, response *Response) int64 {
	size := len(request.System) + sizeOf(response.Text, response.Calls)
	for i := range request.Messages {
		size += sizeOf(request.Messages[i].Text, request.Messages[i].Calls)
	}
	for _, tool := range request.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	return int64(size/bytesPerToken + 1)
}

func sizeOf(text string, calls []ToolCall) int {
	size := len(text)
	for _, call := range calls {
		size += len(call.Name) + len(call.Args)
	}
	return size
}
