package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/vicar/vicar/runner"
	"github.com/vicar/vicar/runner/internal/wire"
)

// turn gathers a response. The SDK's accumulator trusts each chunk's id and index, which local servers leave out.
type turn struct {
	text    wire.Text
	calls   []*call
	byIndex map[int64]*call
	tokens  int64
	finish  string
}

type call struct {
	id, name string
	args     strings.Builder
}

func read(response *http.Response, onText func(string)) (*runner.Response, error) {
	t := &turn{text: wire.Text{On: onText}, byIndex: map[int64]*call{}}
	err := wire.Read(response, t.readStream, t.readWhole)
	if err == nil && t.finish == "content_filter" {
		err = errors.New("the provider's content filter stopped the response")
	}
	result := &runner.Response{Text: t.text.String(), Tokens: t.tokens, Truncated: t.finish == "length"}
	for _, c := range t.calls {
		result.Calls = append(result.Calls, runner.ToolCall{ID: c.id, Name: c.name, Args: c.args.String()})
	}
	return result, err
}

func (t *turn) readWhole(response *http.Response, body []byte) error {
	var completion sdk.ChatCompletion
	if err := json.Unmarshal(body, &completion); err != nil {
		return wire.Interrupted(err)
	}
	if t.count(completion.Usage); len(completion.Choices) == 0 {
		return wire.Complaint(response, body)
	}
	choice := completion.Choices[0]
	t.text.Add(cmp.Or(choice.Message.Content, choice.Message.Refusal))
	t.finish = choice.FinishReason
	for i, each := range choice.Message.ToolCalls {
		t.addCall(int64(i), each.ID, each.Function.Name, each.Function.Arguments)
	}
	return nil
}

func (t *turn) readStream(response *http.Response) error {
	events := ssestream.NewDecoder(response)
	for events.Next() {
		data := bytes.TrimSpace(events.Event().Data)
		if string(data) == "[DONE]" {
			return nil
		} else if len(data) == 0 {
			continue
		}
		var chunk sdk.ChatCompletionChunk
		if err := json.Unmarshal(data, &chunk); err != nil {
			return t.ended(err)
		}
		if failure := chunk.JSON.ExtraFields["error"].Raw(); failure != "" && failure != "null" {
			return wire.Interrupted(wire.Complaint(response, data))
		}
		t.addChunk(&chunk)
	}
	return t.ended(events.Err())
}

// ended judges a stream that has no [DONE]. After the finish reason only the usage can be missing.
func (t *turn) ended(cause error) error {
	if t.finish != "" {
		return nil
	}
	return wire.Interrupted(cause)
}

func (t *turn) addChunk(chunk *sdk.ChatCompletionChunk) {
	t.count(chunk.Usage)
	for _, choice := range chunk.Choices {
		t.text.Add(cmp.Or(choice.Delta.Content, choice.Delta.Refusal))
		t.finish = cmp.Or(choice.FinishReason, t.finish)
		for _, part := range choice.Delta.ToolCalls {
			t.addCall(part.Index, part.ID, part.Function.Name, part.Function.Arguments)
		}
	}
}

// addCall adds to the call at an index. Some servers give every call the index 0, and then a name with a new id starts the next.
func (t *turn) addCall(index int64, id, name, args string) {
	c := t.byIndex[index]
	if c == nil || (name != "" && c.name != "" && id != "" && id != c.id) {
		c = new(call)
		t.byIndex[index], t.calls = c, append(t.calls, c)
	}
	c.id, c.name = cmp.Or(c.id, id), cmp.Or(c.name, name)
	c.args.WriteString(args)
}

func (t *turn) count(usage sdk.CompletionUsage) {
	t.tokens = max(t.tokens, usage.TotalTokens, usage.PromptTokens+usage.CompletionTokens)
}
