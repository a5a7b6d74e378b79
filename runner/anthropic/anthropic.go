// Package anthropic gives the runner models that speak the Messages API.
package anthropic

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/vicar/vicar/runner"
	"github.com/vicar/vicar/runner/internal/wire"
)

type model struct {
	name    string
	service sdk.MessageService
}

// New is a [runner.Provider]. It needs $ANTHROPIC_API_KEY, another of the SDK's
// credentials named in the environment, or a server at $ANTHROPIC_BASE_URL.
func New(name string) (runner.Model, error) {
	base, err := wire.BaseURL("ANTHROPIC_BASE_URL")
	if err != nil {
		return nil, err
	}
	key := os.Getenv("ANTHROPIC_API_KEY")
	keyless := key+os.Getenv("ANTHROPIC_AUTH_TOKEN")+os.Getenv("ANTHROPIC_PROFILE")+os.Getenv("ANTHROPIC_FEDERATION_RULE_ID") == ""
	if keyless && base == "" {
		// The SDK would send the prompt all the same, and only then be refused.
		return nil, errors.New("set $ANTHROPIC_API_KEY or $ANTHROPIC_PROFILE, or $ANTHROPIC_BASE_URL for a server of your own")
	}
	options := append(sdk.DefaultClientOptions(), option.WithMaxRetries(wire.Retries))
	if keyless {
		// This keeps a stored login, which nobody named, from going to that server.
		options = append(options, option.WithAPIKey("none"))
	} else if key != "" && base != "" {
		// The SDK sends a bearer token, and many proxies know only this header.
		options = append(options, option.WithHeader("X-Api-Key", key))
	}
	return &model{name, sdk.NewMessageService(options...)}, nil
}

func (m *model) Generate(ctx context.Context, request *runner.Request) (*runner.Response, error) {
	var response *http.Response
	// The stream is read from the body, which some servers send whole.
	stream := m.service.NewStreaming(ctx, m.params(request), option.WithResponseInto(&response))
	defer stream.Close()
	if err := stream.Err(); err != nil {
		return nil, wire.Failure(response, err)
	}
	return read(response, request.OnText)
}

func (m *model) params(request *runner.Request) sdk.MessageNewParams {
	params := sdk.MessageNewParams{
		Model: m.name, MaxTokens: cmp.Or(request.MaxTokens, runner.DefaultMaxTokens),
		System: []sdk.TextBlockParam{{Text: request.System}},
	}
	for _, message := range request.Messages {
		params.Messages = appendMessage(params.Messages, message)
	}
	for _, tool := range request.Tools {
		spec := &sdk.ToolParam{Name: tool.Name, InputSchema: param.Override[sdk.ToolInputSchemaParam](tool.Schema)}
		if tool.Description != "" {
			spec.Description = sdk.String(tool.Description)
		}
		params.Tools = append(params.Tools, sdk.ToolUnionParam{OfTool: spec})
	}
	return params
}

// appendMessage joins what the user's side says in a row, since the results of a turn's calls must come in one message.
func appendMessage(messages []sdk.MessageParam, message runner.Message) []sdk.MessageParam {
	switch blocks, last := blocksOf(message), len(messages)-1; {
	case len(blocks) == 0:
	case message.Role == runner.AssistantRole:
		messages = append(messages, sdk.NewAssistantMessage(blocks...))
	case last >= 0 && messages[last].OfUser != nil:
		messages[last].OfUser.Content = append(messages[last].OfUser.Content, blocks...)
	default:
		messages = append(messages, sdk.NewUserMessage(blocks...))
	}
	return messages
}

// blocksOf leaves out blank text, which the API refuses.
func blocksOf(message runner.Message) (blocks []sdk.ContentBlockParamUnion) {
	blank := strings.TrimSpace(message.Text) == ""
	if message.Role == runner.ToolRole {
		result := sdk.NewToolResultBlock(message.CallID, message.Text, message.Failed)
		if blank {
			result.OfToolResult.Content[0].OfText.Text = "(no output)"
		}
		return append(blocks, result)
	}
	var thoughts []thought
	_ = json.Unmarshal([]byte(message.State), &thoughts) // Most turns have none.
	for _, t := range thoughts {
		blocks = append(blocks, t.param())
	}
	if !blank {
		blocks = append(blocks, sdk.NewTextBlock(message.Text))
	}
	for _, call := range message.Calls {
		blocks = append(blocks, sdk.NewToolUseBlock(call.ID, json.RawMessage(call.Args), call.Name))
	}
	return blocks
}

// thought is a block of reasoning, which the API wants back unchanged beside the calls that it led to.
type thought struct {
	Thinking  string `json:"thinking,omitempty"`
	Signature string `json:"signature,omitempty"`
	Redacted  string `json:"redacted,omitempty"`
}

func (t thought) param() sdk.ContentBlockParamUnion {
	if t.Redacted != "" {
		return sdk.NewRedactedThinkingBlock(t.Redacted)
	}
	return sdk.NewThinkingBlock(t.Signature, t.Thinking)
}
