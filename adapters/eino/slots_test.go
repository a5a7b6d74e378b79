package vicareino_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"

	"github.com/vicar/vicar"
	vicareino "github.com/vicar/vicar/adapters/eino"
	"github.com/vicar/vicar/adapters/eino/internal/scripted"
)

var slots = map[string]func(function) tool.BaseTool{
	"invokable":           func(f function) tool.BaseTool { return invokable{f} },
	"streamable":          func(f function) tool.BaseTool { return streamable{f} },
	"enhanced invokable":  func(f function) tool.BaseTool { return enhancedInvokable{f} },
	"enhanced streamable": func(f function) tool.BaseTool { return enhancedStreamable{f} },
}

var (
	probes   = call(`echo {"text":"hi"}`, `echo {"text":"123-45-6789"}`, `wipe {}`, `who {}`, `unknown {}`)
	verdicts = []string{`{"text":"hi","tenant_id":"acme"}`, "GUARDRAIL_TRIPPED", "CHILD_TOOL_DENIED", "GUARDRAIL_TRIPPED", "CHILD_TOOL_DENIED"}
)

func probed(t *testing.T, slot func(function) tool.BaseTool) compose.ToolsNodeConfig {
	forbidden := func(context.Context, string) (string, error) {
		t.Error("a refused tool ran")
		return "", errors.New("it ran")
	}
	fail := func(context.Context, string) (string, error) { return "", errors.New("cannot parse 123-45-6789") }
	return compose.ToolsNodeConfig{
		Tools:               []tool.BaseTool{slot(function{"echo", echo}), slot(function{"wipe", forbidden}), slot(function{"who", fail})},
		UnknownToolsHandler: func(ctx context.Context, _, args string) (string, error) { return forbidden(ctx, args) },
	}
}

func TestEverySlotOfAnAgentIsChecked(t *testing.T) {
	for name, slot := range slots {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, streams bool) {
				model := scripted.New(probes, say("Done."))
				config := &adk.ChatModelAgentConfig{Name: "manager", Model: model, ToolsConfig: adk.ToolsConfig{ToolsNodeConfig: probed(t, slot)}}
				o := run(t, openHost(t, policy), adk.RunnerConfig{Agent: must(vicareino.NewAgent(t.Context(), config)), EnableStreaming: streams})
				expect(t, model.Results, verdicts...)
				if left := o.grants[0].Remaining; o.answer != "Done." || left["turns"] != "98" || left["tokens"] != "980" {
					t.Errorf("got %+v", o)
				}
				if shown := must(model.Tools[0].ToJSONSchema()); shown.Properties.Len() != 1 || strings.Join(shown.Required, " ") != "text" {
					t.Errorf("the pinned argument is shown: %+v", shown)
				}
			})
		})
	}
}

func TestEverySlotOfAToolsNodeIsChecked(t *testing.T) {
	for name, slot := range slots {
		t.Run(name, func(t *testing.T) {
			config := must(vicareino.GuardTools(t.Context(), probed(t, slot)))
			node := must(compose.NewToolNode(t.Context(), &config))
			if _, err := node.Invoke(t.Context(), probes); !errors.Is(err, vicar.ErrNoGrant) {
				t.Errorf("with no grant, got %v", err)
			}
			root := must(openHost(t, policy).Start(t.Context(), vicar.Task{Agent: "manager", Tenant: "acme"}))
			ctx, cancel := root.Context(t.Context())
			defer cancel()
			var chunks [][]*schema.Message
			stream := must(node.Stream(ctx, probes))
			for chunk, err := stream.Recv(); err == nil; chunk, err = stream.Recv() {
				chunks = append(chunks, chunk)
			}
			for _, messages := range [][]*schema.Message{must(node.Invoke(ctx, probes)), must(schema.ConcatMessageArray(chunks))} {
				var texts []string
				for _, message := range messages {
					texts = append(texts, scripted.TextOf(message))
				}
				expect(t, texts, verdicts...)
			}
		})
	}
}
