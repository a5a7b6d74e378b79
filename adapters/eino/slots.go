package vicareino

import (
	"context"
	"slices"

	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"
)

// GuardTools gives a tools node's configuration with every call checked under the grant in its context.
// An agent from [NewAgent] needs none of this.
func GuardTools(ctx context.Context, config compose.ToolsNodeConfig) (compose.ToolsNodeConfig, error) {
	roles, err := rolesOf(ctx, config.Tools)
	if err != nil {
		return compose.ToolsNodeConfig{}, err
	}
	k := checker{roles: roles}
	config.UnknownToolsHandler = k.unknown(config.UnknownToolsHandler)
	config.ToolCallMiddlewares = append(slices.Clip(config.ToolCallMiddlewares), compose.ToolMiddleware{
		Invokable:          middleware[compose.InvokableToolEndpoint](k, plain, func(o *compose.ToolOutput) *string { return &o.Result }),
		Streamable:         middleware[compose.StreamableToolEndpoint](k, streamed(plain), func(o *compose.StreamToolOutput) *textStream { return &o.Result }),
		EnhancedInvokable:  middleware[compose.EnhancedInvokableToolEndpoint](k, enhanced, func(o *compose.EnhancedInvokableToolOutput) **schema.ToolResult { return &o.Result }),
		EnhancedStreamable: middleware[compose.EnhancedStreamableToolEndpoint](k, streamed(enhanced), func(o *compose.EnhancedStreamableToolOutput) *partStream { return &o.Result }),
	})
	return config, nil
}

type (
	textStream = *schema.StreamReader[string]
	partStream = *schema.StreamReader[*schema.ToolResult]
)

// middleware fills one slot of a tools node. result finds the result in that slot's output.
func middleware[E ~func(context.Context, *compose.ToolInput) (*O, error), O, R any](k checker, f form[R], result func(*O) *R) func(E) E {
	return func(next E) E {
		return func(ctx context.Context, input *compose.ToolInput) (_ *O, err error) {
			output := new(O)
			*result(output), err = f.check(ctx, k, input.Name, input.CallID, input.Arguments, func(ctx context.Context, args string) (none R, _ error) {
				checked := *input
				checked.Arguments = args
				inner, err := next(ctx, &checked)
				if err != nil {
					return none, err
				}
				return *result(inner), nil
			})
			return output, err
		}
	}
}

// unknown guards the handler of unknown tools, which no middleware sees.
func (k checker) unknown(next func(context.Context, string, string) (string, error)) func(context.Context, string, string) (string, error) {
	if next == nil {
		return nil
	}
	return func(ctx context.Context, name, args string) (string, error) {
		return plain.check(ctx, k, name, compose.GetToolCallID(ctx), args, func(ctx context.Context, args string) (string, error) {
			return next(ctx, name, args)
		})
	}
}

func (h *handler) WrapInvokableToolCall(_ context.Context, next adk.InvokableToolCallEndpoint, call *adk.ToolContext) (adk.InvokableToolCallEndpoint, error) {
	return plainSlot(h.checker, plain, next, call), nil
}

func (h *handler) WrapStreamableToolCall(_ context.Context, next adk.StreamableToolCallEndpoint, call *adk.ToolContext) (adk.StreamableToolCallEndpoint, error) {
	return plainSlot(h.checker, streamed(plain), next, call), nil
}

func (h *handler) WrapEnhancedInvokableToolCall(
	_ context.Context, next adk.EnhancedInvokableToolCallEndpoint, call *adk.ToolContext,
) (adk.EnhancedInvokableToolCallEndpoint, error) {
	return enhancedSlot(h.checker, enhanced, next, call), nil
}

func (h *handler) WrapEnhancedStreamableToolCall(
	_ context.Context, next adk.EnhancedStreamableToolCallEndpoint, call *adk.ToolContext,
) (adk.EnhancedStreamableToolCallEndpoint, error) {
	return enhancedSlot(h.checker, streamed(enhanced), next, call), nil
}

type endpoint[A, R any] = func(context.Context, A, ...tool.Option) (R, error)

func plainSlot[R any](k checker, f form[R], next endpoint[string, R], call *adk.ToolContext) endpoint[string, R] {
	return func(ctx context.Context, args string, options ...tool.Option) (R, error) {
		return f.check(ctx, k, call.Name, call.CallID, args, func(ctx context.Context, args string) (R, error) {
			return next(ctx, args, options...)
		})
	}
}

func enhancedSlot[R any](k checker, f form[R], next endpoint[*schema.ToolArgument, R], call *adk.ToolContext) endpoint[*schema.ToolArgument, R] {
	return func(ctx context.Context, args *schema.ToolArgument, options ...tool.Option) (R, error) {
		return f.check(ctx, k, call.Name, call.CallID, args.Text, func(ctx context.Context, args string) (R, error) {
			return next(ctx, &schema.ToolArgument{Text: args}, options...)
		})
	}
}
