package gateway

import (
	"context"
	"errors"

	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/internal/guard"
	"github.com/vicar/vicar/internal/mcpwire"
	"github.com/vicar/vicar/internal/policy"
	"github.com/vicar/vicar/internal/upstream"
)

// complete suggests values for an argument of a prompt or a template that the grant may use.
func (g *Gateway) complete(ctx context.Context, r *request) *reply {
	ref, method := r.Params.Get("ref"), policy.GetPrompt
	if ref.Get("type").Text() == "ref/resource" {
		method = policy.ReadResource
	}
	key := mcpwire.NameKey(method)
	name, entry := textOf(ref.Get(key)), r.standing.Rulebook().Policy.Tool(g.route(ctx, r, method, ref))
	if entry == nil || entry.Method != method || !mayCall(&r.standing, entry.Name) || !r.fits(entry, name) {
		return r.refusal(&authority.Answer{Code: authority.ChildToolDenied, Message: "the policy grants this agent no such prompt or resource."})
	}
	params := mcpwire.Object(nil).Set("ref", mcpwire.Object(nil).Set("type", ref.Get("type").Raw()).SetText(key, name).JSON()).
		Set("argument", r.Params.Get("argument").Raw()).Set("context", r.Params.Get("context").Raw())
	if err := refusalIn(g.screen(ctx, r, entry.Name, guard.Call, params.Value())); err != nil {
		return r.refusal(faultAnswer(err))
	}
	link, err := g.link(ctx, r, entry.Server)
	if err != nil {
		return r.refusal(faultAnswer(err))
	}
	result, err := link.Do(ctx, &upstream.Request{Method: r.Method, Params: params, Caller: r.standing.Grant()})
	if _, answered := errors.AsType[*upstream.RPCError](err); err != nil && !answered {
		return r.refusal(faultAnswer(err))
	}
	completion := result.Get("completion")
	if completion.Get("values").Len() == 0 {
		return r.success(mcpwire.Object(nil).Set("completion", `{"values":[]}`))
	}
	if err := refusalIn(g.label(ctx, r, entry, completion)); err != nil {
		return r.refusal(faultAnswer(err))
	}
	return r.success(mcpwire.Object(nil).Set("completion", completion.Raw()))
}
