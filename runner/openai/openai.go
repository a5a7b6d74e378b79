// Package openai gives the runner models that speak Chat Completions: OpenAI's own or,
// with $OPENAI_BASE_URL, those of Ollama, vLLM, llama.cpp and the like.
package openai

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"sync/atomic"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"

	"github.com/vicar/vicar/runner"
	"github.com/vicar/vicar/runner/internal/wire"
)

const hosted = "https://api.openai.com/v1/"

type model struct {
	name    string
	service sdk.ChatCompletionService
	// legacy also sends the limit as max_tokens, the only name that some local servers know.
	legacy atomic.Bool
}

// New is a [runner.Provider]. It reads $OPENAI_API_KEY and $OPENAI_BASE_URL, and needs one of them.
func New(name string) (runner.Model, error) {
	base, err := wire.BaseURL("OPENAI_BASE_URL")
	if err != nil {
		return nil, err
	}
	if base == "" && os.Getenv("OPENAI_API_KEY") == "" {
		return nil, errors.New("set $OPENAI_API_KEY, or $OPENAI_BASE_URL for a server of your own")
	}
	options := append(sdk.DefaultClientOptions(), option.WithBaseURL(cmp.Or(base, hosted)), option.WithMaxRetries(wire.Retries))
	m := &model{name: name, service: sdk.NewChatCompletionService(options...)}
	m.legacy.Store(base != "")
	return m, nil
}

func (m *model) Generate(ctx context.Context, request *runner.Request) (*runner.Response, error) {
	params := m.params(request)
	response, err := m.send(ctx, params)
	if err != nil && params.MaxTokens.Valid() && response != nil &&
		response.StatusCode == http.StatusBadRequest && strings.Contains(err.Error(), "max_tokens") {
		// The base URL leads to OpenAI after all, which refuses the old name.
		m.legacy.Store(false)
		response, err = m.send(ctx, m.params(request))
	}
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return read(response, request.OnText)
}

func (m *model) send(ctx context.Context, params sdk.ChatCompletionNewParams) (response *http.Response, err error) {
	// NewStreaming would hide the body, which some servers send whole.
	if _, err = m.service.New(ctx, params, option.WithJSONSet("stream", true), option.WithResponseBodyInto(&response)); err != nil {
		err = wire.Failure(response, err)
	}
	return response, err
}

func (m *model) params(request *runner.Request) sdk.ChatCompletionNewParams {
	params := sdk.ChatCompletionNewParams{
		Model:         m.name,
		Messages:      []sdk.ChatCompletionMessageParamUnion{sdk.SystemMessage(request.System)},
		StreamOptions: sdk.ChatCompletionStreamOptionsParam{IncludeUsage: sdk.Bool(true)},
	}
	if request.MaxTokens > 0 {
		if params.MaxCompletionTokens = sdk.Int(request.MaxTokens); m.legacy.Load() {
			params.MaxTokens = params.MaxCompletionTokens
		}
	}
	for _, message := range request.Messages {
		params.Messages = append(params.Messages, messageParam(message))
	}
	for _, tool := range request.Tools {
		function := sdk.FunctionDefinitionParam{Name: tool.Name}
		if tool.Description != "" {
			function.Description = param.NewOpt(tool.Description)
		}
		// As raw JSON, the schema keeps its digits and the order of its properties.
		function.SetExtraFields(map[string]any{"parameters": tool.Schema})
		params.Tools = append(params.Tools, sdk.ChatCompletionFunctionTool(function))
	}
	return params
}

func messageParam(message runner.Message) sdk.ChatCompletionMessageParamUnion {
	switch message.Role {
	case runner.UserRole:
		return sdk.UserMessage(message.Text)
	case runner.ToolRole:
		return sdk.ToolMessage(message.Text, message.CallID)
	}
	assistant := sdk.AssistantMessage(message.Text)
	for _, call := range message.Calls {
		assistant.OfAssistant.ToolCalls = append(assistant.OfAssistant.ToolCalls, sdk.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &sdk.ChatCompletionMessageFunctionToolCallParam{
				ID:       call.ID,
				Function: sdk.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Name, Arguments: call.Args},
			},
		})
	}
	return assistant
}
