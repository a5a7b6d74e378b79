package gateway

import (
	"context"
	"fmt"
	"strings"

	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/internal/guard"
	"github.com/vicar/vicar/internal/mcpwire"
	"github.com/vicar/vicar/internal/rawjson"
)

// Progress, log messages, lists and a server's requests are not results, but a model may read them.
// They are held to what a result is held to: an active grant, its guardrails, and no handle behind them.

var errOpaque = &authority.Refusal{Code: authority.ChildToolDenied, Message: "a server cannot speak to the client during a call that holds a handle."}

func refused(code authority.Code, message string) authority.Answer {
	return authority.Answer{Decision: authority.Deny, Code: code, Message: message}
}

// refusalIn turns an answer that is not Allow into an *authority.Refusal.
func refusalIn(answer authority.Answer, err error) error {
	if err == nil && !answer.Allowed() {
		return &authority.Refusal{Code: answer.Code, Message: explain(&answer)}
	}
	return err
}

// active allows if the grant is active as the journal stands now.
func (g *Gateway) active(ctx context.Context, standing *authority.Standing) (authority.Answer, error) {
	grant, err := g.engine.GrantByID(ctx, standing.Grant())
	if err != nil {
		return authority.Answer{}, err
	}
	code := authority.GrantClosed
	switch grant.Status {
	case authority.Active:
		return authority.Answer{Decision: authority.Allow}, nil
	case authority.Revoked:
		code = authority.WorkflowCancelled
	case authority.Expired:
		code = authority.GrantExpired
	}
	return refused(code, fmt.Sprintf("the grant of %s is %s.", grant.Agent, strings.ReplaceAll(string(grant.Status), "_", " "))), nil
}

// screen allows words to cross a boundary on behalf of a tool.
func (g *Gateway) screen(ctx context.Context, r *request, tool string, at guard.Boundary, words rawjson.Value) (authority.Answer, error) {
	subject := guard.Subject{Boundary: at, Agent: r.standing.Agent(), Tool: tool, Value: words}
	for _, guardrail := range r.standing.Scope().Guardrails {
		if guardrail.At&at == 0 || !words.Exists() {
			continue
		}
		if reason := g.checker.Check(ctx, guardrail, subject); reason != "" {
			return refused(authority.GuardrailTripped, fmt.Sprintf("at the %s boundary, guardrail %s %s.", at, guardrail.Name, reason)), nil
		}
	}
	return g.active(ctx, &r.standing)
}

// screen is the gateway's, for words that pass during a call.
func (d *dispatch) screen(ctx context.Context, at guard.Boundary, words rawjson.Value) error {
	if at == guard.Result && d.mayBeOpaque() {
		return errOpaque
	}
	return refusalIn(d.g.screen(ctx, d.r, d.name, at, words))
}

// mayBeOpaque errs towards yes, since the engine says so only once it has the result.
func (d *dispatch) mayBeOpaque() bool {
	d.findHandle.Do(func() {
		sent, _ := mcpwire.ParseValue(d.sent)
		if sent.Kind() == rawjson.String {
			sent, _ = mcpwire.ParseValue([]byte(sent.Text()))
		}
		for part := range sent.All() {
			d.hasHandle = d.hasHandle || (part.Kind() == rawjson.String && strings.Contains(part.Text(), "vicar:h_"))
		}
	})
	return d.hasHandle
}
