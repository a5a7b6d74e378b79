package shell

import (
	"cmp"

	"mvdan.cc/sh/v3/syntax"
)

const export = "export"

// reader gathers a Line from a syntax tree. It fails on each kind of node that it does not know.
type reader struct {
	Line
	source string
	err    error
}

func (r *reader) fail(err error) { r.err = cmp.Or(r.err, err) }

func (r *reader) statements(statements []*syntax.Stmt, depth int) {
	for _, statement := range statements {
		r.statement(statement, depth)
	}
}

func (r *reader) statement(statement *syntax.Stmt, depth int) {
	if depth > MaxDepth {
		r.fail(errTooDeep)
	}
	if r.err != nil {
		return
	}
	for _, redirect := range statement.Redirs {
		r.redirect(redirect, statement)
	}
	switch command := statement.Cmd.(type) {
	case *syntax.CallExpr:
		r.call(command)
	case *syntax.DeclClause:
		r.declaration(command)
	case *syntax.BinaryCmd:
		// After a pipe, time is no keyword but a program.
		if _, timed := command.Y.Cmd.(*syntax.TimeClause); timed && (command.Op == syntax.Pipe || command.Op == syntax.PipeAll) {
			r.fail(errAmbiguous)
		}
		r.statement(command.X, depth)
		r.statement(command.Y, depth)
	case *syntax.Subshell:
		r.statements(command.Stmts, depth+1)
	case *syntax.Block:
		r.statements(command.Stmts, depth+1)
	case *syntax.IfClause:
		for ; command != nil; command = command.Else {
			r.statements(command.Cond, depth+1)
			r.statements(command.Then, depth+1)
		}
	case *syntax.WhileClause:
		r.statements(command.Cond, depth+1)
		r.statements(command.Do, depth+1)
	case *syntax.TimeClause:
		if command.Stmt == nil {
			r.fail(errEmpty)
			return
		}
		r.statement(command.Stmt, depth+1)
	case nil:
		r.fail(errEmpty)
	default:
		r.fail(errConstruct)
	}
}

func (r *reader) call(call *syntax.CallExpr) {
	for _, assignment := range call.Assigns {
		r.assignment(assignment)
	}
	if len(call.Args) == 0 {
		return
	}
	words := make([]Word, len(call.Args))
	for i, arg := range call.Args {
		words[i] = r.word(arg)
	}
	r.Commands = append(r.Commands, words)
}

// declaration takes `export NAME=value` as the command export, and an assignment.
func (r *reader) declaration(clause *syntax.DeclClause) {
	if clause.Variant.Value != export {
		r.fail(errConstruct)
	}
	for _, assignment := range clause.Args {
		r.assignment(assignment)
	}
	r.Commands = append(r.Commands, []Word{{Text: export}})
}

func (r *reader) assignment(a *syntax.Assign) {
	if a.Naked || a.Append || a.Index != nil || a.Array != nil || (a.Value != nil && r.spell(a.Value).hasBare("~")) {
		r.fail(errAssignment)
		return
	}
	// The parser takes a command like +a=[ for an assignment.
	if r.checkEnd(a); !syntax.ValidName(a.Name.Value) {
		r.fail(errAmbiguous)
	}
	r.Sets = append(r.Sets, a.Name.Value)
}
