package vicareino

import (
	"context"
	"fmt"

	"github.com/cloudwego/eino/adk"
)

// Workflow runs guarded steps one after another. Each change of step is a handoff.
type Workflow struct {
	adk.ResumableAgent
	// agents are its steps in order, with those of inner workflows.
	agents []*Agent
}

// stepsCheckedKey marks the context in which a workflow of this package adopts its steps.
type stepsCheckedKey struct{}

// NewSequentialAgent is [adk.NewSequentialAgent] for steps that come from this package.
func NewSequentialAgent(ctx context.Context, config *adk.SequentialAgentConfig) (*Workflow, error) {
	return newWorkflow(ctx, config.SubAgents, config, adk.NewSequentialAgent)
}

// NewLoopAgent is [adk.NewLoopAgent] for steps that come from this package.
func NewLoopAgent(ctx context.Context, config *adk.LoopAgentConfig) (*Workflow, error) {
	loop, err := newWorkflow(ctx, config.SubAgents, config, adk.NewLoopAgent)
	if err == nil && len(loop.agents) > 1 {
		loop.agents[len(loop.agents)-1].handsTo(loop.agents[0])
	}
	return loop, err
}

func newWorkflow[C any](ctx context.Context, steps []adk.Agent, config C, build func(context.Context, C) (adk.ResumableAgent, error)) (*Workflow, error) {
	var agents []*Agent
	for _, step := range steps {
		switch step := step.(type) {
		case *Agent:
			agents = append(agents, step)
		case *Workflow:
			agents = append(agents, step.agents...)
		default:
			return nil, fmt.Errorf("%w: the step %s must come from vicareino", ErrUnguardable, step.Name(ctx))
		}
	}
	inner, err := build(context.WithValue(ctx, stepsCheckedKey{}, true), config)
	if err != nil {
		return nil, err
	}
	for i := 1; i < len(agents); i++ {
		agents[i-1].handsTo(agents[i])
	}
	return &Workflow{inner, agents}, nil
}

// OnSetAsSubAgent refuses a parent that is not guarded, or whose other steps may not be. Eino calls it.
func (a *Agent) OnSetAsSubAgent(ctx context.Context, parent adk.Agent) error {
	if err := checkParent(ctx, parent); err != nil {
		return err
	}
	return a.ChatModelAgent.OnSetAsSubAgent(ctx, parent)
}

// OnSetAsSubAgent refuses the same parents as an agent does. Eino calls it.
func (*Workflow) OnSetAsSubAgent(ctx context.Context, parent adk.Agent) error {
	return checkParent(ctx, parent)
}

// OnSetSubAgents refuses, since a workflow has its steps already.
func (w *Workflow) OnSetSubAgents(ctx context.Context, _ []adk.Agent) error {
	return fmt.Errorf("the workflow %s has its steps already", w.Name(ctx))
}

// OnDisallowTransferToParent does nothing, since a workflow never transfers.
func (*Workflow) OnDisallowTransferToParent(context.Context) error { return nil }

func checkParent(ctx context.Context, parent adk.Agent) error {
	if _, guarded := parent.(*Agent); guarded || ctx.Value(stepsCheckedKey{}) != nil {
		return nil
	}
	return fmt.Errorf("%w: %s must come from vicareino's NewAgent, NewSequentialAgent or NewLoopAgent; for parallel work, use AgentTool",
		ErrUnguardable, parent.Name(ctx))
}
