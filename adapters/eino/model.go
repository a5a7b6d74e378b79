package vicareino

import (
	"context"
	"slices"

	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/schema"
	"github.com/eino-contrib/jsonschema"

	"github.com/vicar/vicar"
)

// guardedModel charges turns and tokens, hides pinned arguments, and checks what the user would see.
type guardedModel struct {
	inner model.BaseChatModel
	agent string
}

// turn is one allowed call of a model.
type turn struct {
	grant   *vicar.Grant
	options []model.Option
	// isReply says that its words must pass as a reply.
	isReply bool
	charged int
}

func (m *guardedModel) Generate(ctx context.Context, input []*schema.Message, options ...model.Option) (*schema.Message, error) {
	t, err := m.begin(ctx, input, options)
	if err != nil {
		return nil, err
	}
	message, err := m.inner.Generate(ctx, input, t.options...)
	if err == nil {
		err = t.end(ctx, message)
	}
	if err != nil {
		return nil, err
	}
	return message, nil
}

func (m *guardedModel) Stream(ctx context.Context, input []*schema.Message, options ...model.Option) (*schema.StreamReader[*schema.Message], error) {
	t, err := m.begin(ctx, input, options)
	if err != nil {
		return nil, err
	}
	stream, err := m.inner.Stream(ctx, input, t.options...)
	if err != nil {
		return nil, err
	}
	if !t.isReply {
		return schema.StreamReaderWithConvert(stream, func(chunk *schema.Message) (*schema.Message, error) {
			return chunk, t.charge(ctx, chunk)
		}), nil
	}
	chunks, err := drain(stream)
	if err != nil {
		return nil, err
	}
	whole, err := schema.ConcatMessages(chunks)
	if err == nil {
		err = t.end(ctx, whole)
	}
	if err != nil {
		return nil, err
	}
	return schema.StreamReaderFromArray(chunks), nil
}

func (m *guardedModel) begin(ctx context.Context, input []*schema.Message, options []model.Option) (*turn, error) {
	c, err := conversationOf(ctx)
	if err != nil {
		return nil, err
	}
	if c.fixed && c.facesUser {
		c.unread = runLocal[string](ctx, turnValue) == "" // Nothing else remembers an earlier turn.
	}
	if err := c.takeUp(ctx, slices.ContainsFunc(input, isHistory)); err != nil {
		return nil, err
	}
	grant, err := c.grantOf(ctx, m.agent)
	if err != nil {
		return nil, err
	}
	tools := slices.Clone(model.GetCommonOptions(nil, options...).Tools)
	outline, err := hidePins(ctx, grant, tools)
	if err != nil {
		return nil, err
	}
	if len(tools) > 0 {
		options = append(slices.Clip(options), model.WithTools(tools))
	}
	return &turn{grant: grant, options: options, isReply: c.facesUser && outline.ChecksReplies}, grant.Turn(ctx)
}

func isHistory(message *schema.Message) bool {
	return message.Role != schema.User && message.Role != schema.System
}

func (t *turn) end(ctx context.Context, message *schema.Message) error {
	err := t.charge(ctx, message)
	if err == nil && t.isReply && message.Content != "" {
		_, err = t.grant.Reply(ctx, message.Content)
	}
	return err
}

// charge records tokens. In a stream, each count includes the earlier ones.
func (t *turn) charge(ctx context.Context, message *schema.Message) error {
	if message == nil || message.ResponseMeta == nil || message.ResponseMeta.Usage == nil {
		return nil
	}
	more := message.ResponseMeta.Usage.TotalTokens - t.charged
	if more <= 0 {
		return nil
	}
	t.charged += more
	return t.grant.Usage(context.WithoutCancel(ctx), int64(more), "")
}

// hidePins replaces each tool that has pinned arguments by a copy without them.
func hidePins(ctx context.Context, grant *vicar.Grant, tools []*schema.ToolInfo) (vicar.Outline, error) {
	names := make([]string, len(tools))
	for i, info := range tools {
		names[i] = info.Name
	}
	outline, err := grant.Outline(ctx, names...)
	for i := 0; err == nil && i < len(tools); i++ {
		if pinned := outline.Pinned[names[i]]; len(pinned) > 0 {
			tools[i], err = without(*tools[i], pinned)
		}
	}
	return outline, err
}

func without(info schema.ToolInfo, hidden []string) (*schema.ToolInfo, error) {
	whole, err := info.ToJSONSchema()
	if err != nil || whole == nil {
		return &info, err
	}
	isHidden := func(name string) bool { return slices.Contains(hidden, name) }
	shown := *whole
	shown.Required, shown.Properties = slices.DeleteFunc(slices.Clone(whole.Required), isHidden), jsonschema.NewProperties()
	for pair := whole.Properties.Oldest(); pair != nil; pair = pair.Next() {
		if !isHidden(pair.Key) {
			shown.Properties.Set(pair.Key, pair.Value)
		}
	}
	info.ParamsOneOf = schema.NewParamsOneOfByJSONSchema(&shown)
	return &info, nil
}
