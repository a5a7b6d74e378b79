package vicareino

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/schema"
)

// Agent is a ChatModelAgent whose every turn, call and transfer is checked.
type Agent struct {
	*adk.ChatModelAgent
	tools []tool.BaseTool
	// receivers are the agents that it can transfer to, or that follow it in a workflow.
	receivers []*Agent
}

// NewAgent is [adk.NewChatModelAgent] for the policy's agent of that Name.
func NewAgent(ctx context.Context, config *adk.ChatModelAgentConfig) (*Agent, error) {
	if _, err := rolesOf(ctx, config.ToolsConfig.Tools); err != nil {
		return nil, err
	}
	guarded, check := *config, checker{agent: config.Name}
	// Innermost, so that no other handler can change a call after it was checked.
	guarded.Handlers = append(slices.Clip(config.Handlers), &handler{checker: check})
	guarded.ToolsConfig.UnknownToolsHandler = check.unknown(config.ToolsConfig.UnknownToolsHandler)
	agent, err := adk.NewChatModelAgent(ctx, &guarded)
	if err != nil {
		return nil, err
	}
	return &Agent{ChatModelAgent: agent, tools: config.ToolsConfig.Tools}, nil
}

// OnSetSubAgents refuses a transfer to an agent that is not guarded. [adk.SetSubAgents] calls it.
func (a *Agent) OnSetSubAgents(ctx context.Context, agents []adk.Agent) error {
	for _, agent := range agents {
		receiver, ok := agent.(*Agent)
		if !ok {
			return fmt.Errorf("%w: the sub-agent %s must come from vicareino.NewAgent", ErrUnguardable, agent.Name(ctx))
		}
		a.handsTo(receiver)
		receiver.handsTo(a)
	}
	return a.ChatModelAgent.OnSetSubAgents(ctx, agents)
}

func (a *Agent) handsTo(receiver *Agent) {
	if !slices.Contains(a.receivers, receiver) {
		a.receivers = append(a.receivers, receiver)
	}
}

type agentTool struct {
	tool.InvokableTool
	agent *Agent
}

// AgentTool is [adk.NewAgentTool] for a guarded agent. Each call of it is a delegation.
func AgentTool(ctx context.Context, agent *Agent, options ...adk.AgentToolOption) tool.BaseTool {
	return &agentTool{adk.NewAgentTool(ctx, agent, options...).(tool.InvokableTool), agent}
}

// handler joins the checks to an agent. Its tool slots are in slots.go.
type handler struct {
	adk.BaseChatModelAgentMiddleware
	checker
}

// BeforeAgent sees the tools that other handlers have added, too.
func (*handler) BeforeAgent(ctx context.Context, run *adk.ChatModelAgentContext) (context.Context, *adk.ChatModelAgentContext, error) {
	roles, err := rolesOf(ctx, run.Tools)
	return context.WithValue(ctx, rolesKey{}, roles), run, err
}

func (h *handler) WrapModel(_ context.Context, inner model.BaseChatModel, _ *adk.ModelContext) (model.BaseChatModel, error) {
	return &guardedModel{inner, h.agent}, nil
}

// These values are in the agent's checkpoint, so a resumed call has the same key.
const (
	turnValue  = "vicar.turn"
	aloneValue = "vicar.alone"
)

func (*handler) AfterModelRewriteState(
	ctx context.Context, state *adk.ChatModelAgentState, _ *adk.ModelContext,
) (context.Context, *adk.ChatModelAgentState, error) {
	var calls []schema.ToolCall
	if len(state.Messages) > 0 {
		calls = state.Messages[len(state.Messages)-1].ToolCalls
	}
	if len(calls) == 0 {
		return ctx, state, nil
	}
	if err := adk.SetRunLocalValue(ctx, turnValue, rand.Text()); err != nil {
		return ctx, state, err
	}
	return ctx, state, adk.SetRunLocalValue(ctx, aloneValue, len(calls) == 1)
}

// runLocal gives the zero value outside an agent.
func runLocal[T any](ctx context.Context, name string) T {
	value, _, _ := adk.GetRunLocalValue(ctx, name)
	typed, _ := value.(T)
	return typed
}
