package vicareino

import (
	"cmp"
	"context"
	"errors"

	"github.com/cloudwego/eino/adk"

	"github.com/vicar/vicar"
)

// ErrInterrupted is what [Answer] gives when a tool has interrupted the agent.
var ErrInterrupted = errors.New("the agent was interrupted")

// Work runs agents under the grant in ctx, and gives their final answer.
type Work = func(ctx context.Context, task string) (string, error)

// Run starts a run, calls work under its root grant, and gives what the user may see of the answer.
// Unlike [vicar.Run] it follows transfers, and leaves the run open if work gives [ErrInterrupted].
func Run(ctx context.Context, host *vicar.Host, task vicar.Task, work Work) (string, error) {
	root, err := host.Start(ctx, task)
	if err != nil {
		return "", err
	}
	return converse(ctx, &conversation{host: host, speaker: root, unread: true}, work)
}

// Resume is [Run] for the open grant with that id, in any process on the same store.
func Resume(ctx context.Context, host *vicar.Host, grant string, work Work) (string, error) {
	g, err := host.Grant(ctx, grant)
	if err != nil {
		return "", err
	}
	return converse(ctx, &conversation{host: host, speaker: g}, work)
}

func converse(ctx context.Context, c *conversation, work Work) (string, error) {
	first := c.speaker
	ctx, cancel := first.Context(context.WithValue(ctx, conversationKey{}, c))
	defer cancel()
	if err := c.open(ctx); err != nil {
		return "", err
	}
	answer, failure := work(ctx, first.Task())
	if isInterrupt(failure) {
		return "", failure
	}
	speaker := c.current()
	output, err := speaker.Finish(ctx, answer, failure)
	if err != nil {
		_, _ = speaker.Finish(ctx, nil, errors.New("")) // With no text, only its status can refuse.
		return "", err
	}
	if failure != nil {
		return "", releasedError(failure, output)
	}
	return output.String(), nil
}

// releasedError gives a failure as it is if its text was released, and else what was.
func releasedError(failure error, output vicar.Output) error {
	if output.String() == failure.Error() {
		return failure
	}
	if output.Handle != "" {
		return output.Handle
	}
	return errors.New(output.String())
}

// Answer reads an agent's events to their end, and gives the text of the last message.
func Answer(events *adk.AsyncIterator[*adk.AgentEvent]) (answer string, err error) {
	for event, ok := events.Next(); ok; event, ok = events.Next() {
		switch {
		case event.Err != nil:
			err = cmp.Or(err, event.Err)
		case event.Action != nil && event.Action.Interrupted != nil:
			err = cmp.Or(err, ErrInterrupted)
		case event.Output != nil && event.Output.MessageOutput != nil:
			message, failure := event.Output.MessageOutput.GetMessage()
			if err = cmp.Or(err, failure); failure == nil {
				answer = message.Content
			}
		}
	}
	return answer, err
}
