package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/vicar/vicar"
	"github.com/vicar/vicar/bench/measure"
	"github.com/vicar/vicar/journal/memory"
	"github.com/vicar/vicar/runner"
)

// deskPolicy has every kind of check on: limits at two levels, a pin, a class, budgets, a lifetime, and a guardrail at all boundaries.
const deskPolicy = `
classes: [order]
guardrails:
  no-secrets: {builtin: secrets}
tools:
  find_order: {effect: lookup, class: order, pins: {tenant_id: tenant}}
agents:
  manager:
    instructions: ` + managerPrompt + `
    pass_on:
      find_order: {id: {min: 1, max: 99999}, region: {one_of: [eu, us]}}
    delegates: [specialist]
    guardrails: [no-secrets]
    budget: {calls: 20, turns: 20, tokens: 100000, bytes: 100000}
  specialist:
    description: Looks orders up.
    instructions: ` + specialistPrompt + `
    allow:
      find_order: {id: {min: 1000, max: 9999}, region: {equals: eu}}
    budget: {calls: 5}
    ttl: 1m
`

// instant is a model that takes no time.
type instant func(request *runner.Request, taken int) *runner.Response

func (m instant) Generate(_ context.Context, request *runner.Request) (*runner.Response, error) {
	taken := 0
	for i := range request.Messages {
		if request.Messages[i].Role == runner.AssistantRole {
			taken++
		}
	}
	return m(request, taken), nil
}

func (m move) response() *runner.Response {
	if m.tool == "" {
		return &runner.Response{Text: m.text, Tokens: 200}
	}
	return &runner.Response{Calls: []runner.ToolCall{{ID: m.id, Name: m.tool, Args: m.args}}, Tokens: 200}
}

func deskModel(request *runner.Request, taken int) *runner.Response {
	if request.Agent == "manager" {
		return managerMove(taken, "ask_specialist", "task").response()
	}
	return specialistMove(taken).response()
}

// open gives a function that makes one run. An empty store is the in-memory journal.
func open(folder, policy, store string, model instant, lookup func(context.Context, query) (order, error)) (run func() string, done func()) {
	ctx, config := context.Background(), vicar.Config{Policy: filepath.Join(folder, "vicar.yaml"), Store: store}
	measure.Must(0, os.WriteFile(config.Policy, []byte(policy), 0o600))
	if store == "" {
		config.Journal = memory.New()
	}
	host := measure.Must(vicar.Open(ctx, config))
	r := measure.Must(runner.New(host, runner.Config{
		Model: "bench/instant", Providers: map[string]runner.Provider{"bench": func(string) (runner.Model, error) { return model, nil }},
		Tools: []runner.Tool{runner.Func("find_order", "Finds an order.", lookup)},
	}))
	return func() string {
			return measure.Must(r.Run(ctx, vicar.Task{Agent: "manager", Tenant: "acme", Text: objective})).Text
		}, func() {
			r.Close()
			measure.Must(0, host.Close())
		}
}

// vicarLoop has a host for each round, opened beforehand as Eino's agents are. Closing
// it keeps its journal from weighing on the other loops' collector.
func vicarLoop(folder, store string) measure.Work {
	const moreThanRounds = 32
	var rounds []measure.Work
	for range moreThanRounds {
		run, done := open(folder, deskPolicy, store, deskModel, findOrder)
		rounds = append(rounds, func(n int) {
			measure.Repeat(verified(run))(n)
			done()
		})
	}
	return func(n int) {
		rounds[0](n)
		rounds[0], rounds = nil, rounds[1:]
	}
}

func compareLoops(folder string) {
	ctx := context.Background()
	times := measure.Each(
		measure.Repeat(verified(einoADK(ctx))), measure.Repeat(verified(einoReAct(ctx))),
		vicarLoop(folder, ""), vicarLoop(folder, filepath.Join(folder, "loop.db")))
	fmt.Printf("\nOne turn of a manager and a specialist (%d turns a run, one run at a time)\n", turnsPerRun)
	for i, name := range []string{
		"Eino's agent loop (ADK), unguarded", "Eino's bare ReAct graph, unguarded", "vicar, every check, in-memory journal", "vicar, every check, SQLite",
	} {
		measure.Row(name, times[i]/turnsPerRun, "%7.0f turns/s, %.2fx Eino's agent loop", turnsPerRun*1e9/times[i], times[0]/times[i])
	}
}
