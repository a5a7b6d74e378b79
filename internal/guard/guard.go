// Package guard holds the guardrails: checks on the text that crosses a boundary.
package guard

import (
	"context"

	"github.com/vicar/vicar/internal/rawjson"
	"github.com/vicar/vicar/internal/tree"
)

// Boundary is a place where text crosses. As a bit mask, it is a set of them.
type Boundary uint8

// The six boundaries.
const (
	Input Boundary = 1 << iota
	Delegate
	Call
	Result
	Return
	Output
)

// Subject is what a guardrail is asked about.
type Subject struct {
	// Boundary is exactly one boundary.
	Boundary Boundary
	Agent    string
	// Tool is set at Call and Result.
	Tool string
	// Value is a string, or JSON whose keys, strings and numbers are all checked.
	Value rawjson.Value
}

// Func is a guardrail written in Go. It refuses by returning an error.
type Func func(ctx context.Context, boundary, agent, tool, text string) error

// Guardrail is one entry of a policy's guardrails.
type Guardrail struct {
	Name string
	Line int
	At   Boundary
	// IsFunc says that the host must supply a Func under Name.
	IsFunc bool
}

// Compile reads a guardrail's entry, whose key is its name. Its errors are of type *tree.Error.
func Compile(node *tree.Node) (*Guardrail, error) {
	return nil, node.Errorf("guardrails are not built yet")
}

// Checker runs guardrails. It is safe for concurrent use.
type Checker struct{ funcs map[string]Func }

// NewChecker makes a Checker with the host's Go guardrails.
func NewChecker(funcs map[string]Func) *Checker { return &Checker{funcs} }

// Check gives "" if the guardrail lets the subject pass. Otherwise it completes
// the sentence "guardrail NAME …" without quoting the text. A guardrail that
// fails, panics or times out refuses. Check does not consult g.At.
func (c *Checker) Check(ctx context.Context, g *Guardrail, subject Subject) string {
	return "is not built yet"
}
