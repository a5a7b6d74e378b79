package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vicar/vicar"
	"github.com/vicar/vicar/internal/policy"
	"github.com/vicar/vicar/internal/tree"
)

// Provider makes the model that comes after the slash in an agent's `model`.
type Provider func(name string) (Model, error)

// Model takes one turn. It must be safe for concurrent use, and must not change the request.
type Model interface {
	// Generate may give a partial response beside an error, so that its tokens are charged.
	Generate(context.Context, *Request) (*Response, error)
}

// ErrInterrupted is for a response that broke off. The runner asks again, twice at most.
var ErrInterrupted = errors.New("the model's response broke off")

// DefaultMaxTokens is the output limit where one must be stated and Config has none.
const DefaultMaxTokens = 16384

// Request is all that a model sees.
type Request struct {
	Agent string
	// System holds the agent's instructions and what the host states, and never untrusted text.
	System   string
	Messages []Message
	Tools    []ToolSpec
	// MaxTokens is the output limit, or 0 for the provider's own.
	MaxTokens int64
	// OnText, if set, takes the response's text as it arrives.
	OnText func(string)
}

// Role says whose a message is.
type Role string

// The roles.
const (
	UserRole      Role = "user"
	AssistantRole Role = "assistant"
	ToolRole      Role = "tool"
)

// Message is one entry of an agent's history.
type Message struct {
	Role Role
	Text string
	// Calls and State are the assistant's. Here every call's ID is unique, and its Args are a JSON object.
	Calls []ToolCall
	State string
	// CallID, Source and Failed are a tool's. Source is its name.
	CallID, Source string
	Failed         bool
}

// ToolCall is a model's wish to call a tool.
type ToolCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Args string `json:"args"`
}

// ToolSpec is a tool as a model is offered it.
type ToolSpec struct {
	Name, Description string
	// Schema is the JSON Schema of its arguments.
	Schema json.RawMessage
}

// Response is one turn of a model.
type Response struct {
	Text  string
	Calls []ToolCall
	// State comes back in the turn's Message, for a provider that needs its reasoning again.
	State string
	// Tokens counts input and output. If it is 0, the runner charges an estimate.
	Tokens int64
	// Truncated says that the output limit cut the response short.
	Truncated bool
}

func (r *Runner) modelNamed(full string) (Model, error) {
	if model, known := r.models.Load(full); known {
		return model.(Model), nil
	}
	provider, name, _ := strings.Cut(full, "/")
	if name == "" {
		return nil, fmt.Errorf("%w: the model %q must be written PROVIDER/NAME, as in openai/%s", vicar.ErrInvalid, full, provider)
	}
	open := r.config.Providers[provider]
	if open == nil {
		known := slices.Sorted(maps.Keys(r.config.Providers))
		return nil, fmt.Errorf("%w: model %q: %s", vicar.ErrInvalid, full, tree.Unknown("provider", provider, known))
	}
	model, err := open(name)
	if err != nil {
		return nil, fmt.Errorf("model %s: %w", full, err)
	}
	r.models.Store(full, model)
	return model, nil
}

func (r *Runner) modelOf(agent, full string) (Model, error) {
	if full == "" {
		return nil, fmt.Errorf("%w: agent %s has no model; give it one in the policy, as in `model: openai/NAME`", vicar.ErrInvalid, agent)
	}
	return r.modelNamed(full)
}

// checkModels finds a missing model before a run starts or goes on, and not halfway through it.
func (s *session) checkModels(root *policy.Agent) error {
	key := [...]any{root, s.model}
	if _, done := s.checked.Load(key); done || root == nil {
		return nil
	}
	reached := []*policy.Agent{root}
	for i := 0; i < len(reached); i++ {
		entry := reached[i]
		if _, err := s.modelOf(entry.Name, cmp.Or(s.model, entry.Model, root.Model)); err != nil {
			return err
		}
		for _, below := range slices.Concat(entry.Delegates, entry.Handoffs) {
			if !slices.Contains(reached, below) {
				reached = append(reached, below)
			}
		}
	}
	s.checked.Store(key, true)
	return nil
}
