package runner_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vicar/vicar"
	"github.com/vicar/vicar/runner"
)

func asks(agent string, n int) string {
	return "{calls: [" + strings.Repeat("{call: ask_"+agent+", args: {task: x}},", n) + "]}"
}

func TestWorkersWaitForRoomInTheParallelBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "agents: {boss: {delegates: [aide], budget: {parallel: 3}}, aide: }",
			"boss: ["+asks("aide", 7)+", {say: ok}]\naide: [{say: worked, wait: 1s}]")
		began := time.Now()
		w.run("boss")
		w.wantTold("boss", slices.Repeat([]string{"worked"}, 7)...)
		equal(t, "the time for 7 workers, 3 at once", time.Since(began), 3*time.Second)
	})
}

func TestWorkersLeaveRoomForTheirOwn(t *testing.T) {
	w := newWorld(t, "agents: {boss: {delegates: [lead], budget: {parallel: 3}}, lead: {delegates: [aide]}, aide: }",
		"boss: ["+asks("lead", 6)+", {say: ok}]\nlead: ["+asks("aide", 3)+", {say: <<1>> <<2>> <<3>>}]\naide: [{say: a}]")
	w.run("boss")
	w.wantTold("boss", slices.Repeat([]string{"a a a"}, 6)...)
}

func TestABudgetWithNoRoomAtAllRefuses(t *testing.T) {
	w := newWorld(t, "agents: {boss: {delegates: [lead], budget: {parallel: 1}}, lead: {delegates: [aide]}, aide: }",
		"boss: ["+asks("lead", 2)+", {say: ok}]\nlead: ["+asks("aide", 2)+", {say: <<last>>}]")
	w.run("boss")
	w.wantTold("boss", "BUDGET_EXHAUSTED", "BUDGET_EXHAUSTED")
}

func TestWhatOneWorkerReadsDoesNotTaintItsSiblings(t *testing.T) {
	w := newWorld(t, `
tools: {read: {effect: lookup}, pay: {trusted: true}}
agents: {boss: {pass_on: all, delegates: [reader, payer]}, reader: {allow: {read: }}, payer: {allow: {pay: }}}
`, "boss: [{calls: ["+strings.Repeat("{call: ask_reader, args: {task: x}},", 50)+`{call: ask_payer, args: {task: x}}]}, {say: <<last>>}]
reader: [{call: read}, {say: ok}]
payer: [{call: pay}, {say: paid}]`, "read", "pay")
	equal(t, "the answer", w.run("boss").Text, "paid")
}

func TestGather(t *testing.T) {
	w := newWorld(t, office, "clerk: [{if: first, say: one}, {if: second, say: two}]")
	r := w.open()
	results, err := vicar.Run(t.Context(), w.host, vicar.Task{Agent: "boss"}, func(ctx context.Context, _ string) ([]runner.Result, error) {
		return r.Gather(ctx, vicar.Task{Agent: "clerk", Text: "first"}, vicar.Task{Agent: "boss"},
			vicar.Task{Agent: "clerk", Inputs: []vicar.Input{{Source: "s", Text: "second"}}})
	})
	check(t, err)
	equal(t, "the results", fmt.Sprintf("%s %t %.17s %s", results[0].Text, results[1].Failed, results[1].Text, results[2].Text), "one true DELEGATION_DENIED two")
	if _, err := r.Gather(t.Context()); !errors.Is(err, vicar.ErrNoGrant) {
		t.Errorf("with no grant, got %v", err)
	}
}

func TestStoppingARunStopsEveryCallInIt(t *testing.T) {
	for how, want := range map[string]error{"cancel": context.Canceled, "revoke": vicar.WorkflowCancelled, "expire": vicar.GrantExpired} {
		t.Run(how, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, `
tools: {slow: {effect: lookup}}
agents:
  boss: {pass_on: all, delegates: [thinker, lead], ttl: 10s, budget: {parallel: 3}}
  lead: {pass_on: all, delegates: [caller]}
  thinker:
  caller: {allow: {slow: }}
`, `boss: [{calls: [{call: ask_lead, args: {task: x}}, {call: ask_thinker, args: {task: x}}]}]
lead: [`+asks("caller", 2)+`]
thinker: [{say: late, wait: 1h}]
caller: [{call: slow}]`)
				w.tool("slow", func(ctx context.Context) (any, error) {
					<-ctx.Done()
					return nil, ctx.Err()
				})
				r, began := w.open(), time.Now()
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				var running sync.WaitGroup
				var err error
				running.Go(func() { _, err = r.Run(ctx, vicar.Task{Agent: "boss"}) })
				synctest.Wait()
				turns := len(w.requests)
				switch how {
				case "cancel":
					cancel()
				case "revoke":
					check(t, w.host.Revoke(ctx, w.events[0].Grant, ""))
				}
				if running.Wait(); !errors.Is(err, want) || time.Since(began) > 11*time.Second {
					t.Errorf("got %v after %v, want %v", err, time.Since(began), want)
				}
				equal(t, "the turns before", turns, 4)
				equal(t, "the turns after", len(w.requests), 4)
				w.wantEffects("slow {}")
			})
		})
	}
}

func TestAChildThatExpiresIsAResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, office, `
boss: [{call: ask_clerk, args: {task: x, ttl: 1s}}, {call: transfer_to_clerk, args: {ttl: 1s}}, {say: ok}]
clerk: [{say: late, wait: 1m}]`)
		w.run("boss")
		w.wantTold("boss", "GRANT_EXPIRED", "GRANT_EXPIRED")
	})
}
