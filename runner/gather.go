package runner

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/vicar/vicar"
)

// Gather runs tasks as parallel workers of the grant in ctx, and gives their results in
// order. Those that the `parallel` budget has no room for wait their turn. A worker that
// is refused or fails has a Failed result; an error means that the whole run must stop.
//
// ctx is that of a [Tool], or comes from [vicar.Run], [vicar.Delegate] or [vicar.Grant.Context].
func (r *Runner) Gather(ctx context.Context, tasks ...vicar.Task) ([]Result, error) {
	from, err := r.callerIn(ctx)
	if err != nil {
		return nil, err
	}
	batch := from.gathers.Add(1)
	jobs := make([]*job, len(tasks))
	for i, task := range tasks {
		if task.Shape = cmp.Or(task.Shape, vicar.Worker); task.Shape == vicar.Handoff {
			return nil, fmt.Errorf("%w: a handoff cannot be gathered", vicar.ErrInvalid)
		}
		if task.Key == "" && from.key != "" {
			task.Key = fmt.Sprintf("%s:%d:%d", from.key, batch, i)
		}
		jobs[i] = &job{task: task}
	}
	if err := from.agent.fanOut(ctx, jobs); err != nil {
		return nil, err
	}
	results := make([]Result, len(jobs))
	for i, j := range jobs {
		results[i] = Result{Run: from.agent.grant.Run(), Agent: j.end.Agent, Text: j.end.Text, Failed: j.end.Failed}
	}
	return results, nil
}

// caller is the agent on whose behalf Go code runs.
type caller struct {
	agent *agent
	// key is that of the call. A resumed tool that gathers again finds the same workers by it.
	key     string
	gathers atomic.Int32
}

type callerKey struct{}

func (r *Runner) callerIn(ctx context.Context) (*caller, error) {
	grant := vicar.From(ctx)
	if grant == nil {
		return nil, fmt.Errorf("%w: the context carries none, so there is nobody for the workers to work for", vicar.ErrNoGrant)
	}
	if from, _ := ctx.Value(callerKey{}).(*caller); from != nil && from.agent.grant == grant {
		return from, nil
	}
	a, err := r.newSession().newAgent(ctx, grant, nil, brief{})
	return &caller{agent: a}, err
}
