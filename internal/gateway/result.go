package gateway

import (
	"cmp"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/internal/engine"
	"github.com/vicar/vicar/internal/mcpwire"
	"github.com/vicar/vicar/internal/policy"
	"github.com/vicar/vicar/internal/rawjson"
	"github.com/vicar/vicar/internal/upstream"
)

// The codes of an allowed call that gave no result.
const (
	serverUnavailable authority.Code = "SERVER_UNAVAILABLE"
	outcomeUnknown    authority.Code = "OUTCOME_UNKNOWN"
	definitionChanged authority.Code = "DEFINITION_CHANGED"
)

// finding is what came of a dispatched call.
type finding struct {
	// value is the result or, if failed is set, the JSON-RPC error.
	value   rawjson.Value
	failed  bool
	outcome authority.Outcome
}

func (f finding) report() *authority.Report {
	return &authority.Report{Outcome: f.outcome, Output: f.value, Size: sizeRead(f.value), Unwrap: func() (string, rawjson.Value) {
		text := textIn(f.value)
		if structured := f.value.Get("structuredContent"); structured.Exists() && !onlyWraps(structured, text) {
			return text, structured
		}
		return text, rawjson.Quote(text)
	}}
}

// onlyWraps reports whether structured content is the text as an object's one member, as SDKs make it of a tool that returns a string.
func onlyWraps(structured rawjson.Value, text string) bool {
	members := slices.Collect(structured.Items())
	return len(members) == 1 && members[0].Kind() == rawjson.String && members[0].Text() == text
}

// textIn gives the words of a result or an error. A part that is not text is given as JSON.
func textIn(result rawjson.Value) string {
	var texts []string
	for part := range cmp.Or(result.Get("content"), result.Get("contents")).Items() {
		texts = append(texts, cmp.Or(part.Get("text"), part).Plain())
	}
	if texts == nil {
		return cmp.Or(result.Get("structuredContent"), result.Get("message"), result).Plain()
	}
	return strings.Join(texts, "\n")
}

// sizeRead is how much of a result a model reads. Structured content repeats the text, so the larger counts.
func sizeRead(result rawjson.Value) int64 {
	return int64(max(len(textIn(result)), len(result.Get("structuredContent").Plain())))
}

func textPart(text string) string {
	return mcpwire.Object(nil).SetText("type", "text").SetText("text", text).JSON()
}

func builtinResult(output rawjson.Value) finding {
	result := mcpwire.Object(nil).Set("content", mcpwire.List(textPart(cmp.Or(output.Plain(), "Done."))))
	if output.Kind() == rawjson.Object && len(output.Raw()) < rawjson.MaxSize/4 {
		result = result.Set("structuredContent", output.Raw())
	}
	return finding{value: result.Value()}
}

// released is the reply to a call whose output the engine has let through.
func (r *request) released(answer *authority.Answer, found finding) *reply {
	var p *reply
	switch {
	case answer.Opaque:
		// Even whether it failed is for those who may read the handle.
		p = r.success(r.textResult(answer.Output.Text()))
	case !found.value.Exists():
		p = failure(0, mcpwire.CodeInternal, "the result is "+rawjson.ErrTooLarge.Error())
	case found.failed:
		p = &reply{body: found.value.Raw(), failed: true}
		if r.modern && found.value.Get("code").Raw() == "-32021" {
			p.status = http.StatusBadRequest
		}
	case !r.modern:
		p = &reply{body: found.value.Raw()}
	case r.Method == policy.ReadResource && !needsInput(found.value):
		p = r.uncached(mcpwire.Object(nil).Copy(found.value, "cacheScope", "ttlMs", "resultType"))
	default:
		p = &reply{body: mcpwire.Complete(found.value)}
	}
	p.answer = *answer
	return p
}

// textResult is a result of the request's method that holds one text.
func (r *request) textResult(text string) (result mcpwire.Object) {
	switch r.Method {
	case policy.ReadResource:
		result = result.Set("contents", mcpwire.List(mcpwire.Object(nil).SetText("uri", r.Params.Get("uri").Text()).SetText("text", text).JSON()))
		return result.SetText("cacheScope", "private").Set("ttlMs", "0")
	case policy.GetPrompt:
		return result.Set("messages", mcpwire.List(mcpwire.Object(nil).SetText("role", "user").Set("content", textPart(text)).JSON()))
	}
	return result.Set("content", mcpwire.List(textPart(text)))
}

func (r *request) refusal(answer *authority.Answer) *reply {
	p := &reply{answer: *answer}
	body := r.refusalBody(answer)
	if p.failed = r.Method != policy.CallTool; r.modern && !p.failed {
		body = body.SetText("resultType", "complete")
	}
	p.body = body.JSON()
	return p
}

// refusalBody is a tool's result, so that the model sees it. Other methods have only JSON-RPC errors.
func (r *request) refusalBody(answer *authority.Answer) mcpwire.Object {
	text := string(answer.Code) + ": " + explain(answer)
	var details mcpwire.Object
	for _, detail := range [...][2]string{
		{"decision", string(answer.Decision)}, {"code", string(answer.Code)}, {"approval", answer.Approval},
		{"call", answer.Call}, {"outcome", string(answer.Outcome)},
	} {
		if detail[1] != "" {
			details = details.SetText(detail[0], detail[1])
		}
	}
	if r.Method != policy.CallTool {
		return mcpwire.ErrorOf(mcpwire.CodeRefused, text).Set("data", details.JSON())
	}
	parts := []string{textPart(text)}
	if first := answer.Output; first.Get("content").Len() > 0 {
		for part := range first.Get("content").Items() {
			parts = append(parts, part.Raw())
		}
	} else if first.Exists() {
		parts = append(parts, textPart(textIn(first)))
	}
	return mcpwire.Object(nil).Set("content", mcpwire.List(parts...)).Set("isError", "true").
		Set("_meta", mcpwire.Object(nil).Set(metaDecision, details.JSON()).JSON())
}

func explain(answer *authority.Answer) string {
	if answer.Approval != "" {
		return answer.Message + " The approval is " + answer.Approval + "."
	}
	return answer.Message
}

// fault is the finding for a call that the server did not answer.
func (d *dispatch) fault(err error) finding {
	told, outcome := faultAnswer(err), authority.Failed
	if told.Code == outcomeUnknown {
		outcome = authority.Unknown
	}
	told.Call, told.Outcome = d.id, outcome
	return finding{value: d.r.refusalBody(told).Value(), failed: d.r.Method != policy.CallTool, outcome: outcome}
}

// faultAnswer says what went wrong, in the form of a refusal.
func faultAnswer(err error) *authority.Answer {
	if refusal, is := errors.AsType[*authority.Refusal](err); is {
		return &authority.Answer{Code: refusal.Code, Message: refusal.Message}
	}
	if fault, is := errors.AsType[*upstream.Fault](err); is && fault.Sent {
		return &authority.Answer{Code: outcomeUnknown, Message: err.Error() + ", so the call may or may not have taken effect. vicar does not repeat it."}
	}
	if errors.Is(err, engine.ErrUnavailable) {
		slog.Error("the gateway cannot use the store", "cause", err)
		err = engine.ErrUnavailable
	}
	return &authority.Answer{Code: serverUnavailable, Message: err.Error() + ". The call was not run."}
}
