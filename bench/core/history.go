package main

import (
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/vicar/vicar/bench/measure"
	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/internal/rawjson"
)

const historyPolicy = `
memory: {notes: {scope: tenant}}
tools:
  search: {effect: lookup, vouches: {"ids.*": [id]}}
  open: {effect: lookup, if_tainted: known_targets}
agents:
  lead: {allow: {search: null, open: null, memory_read: null, memory_write: null}}
`

// session is one run in a store of its own.
type session struct {
	served
	token string
}

func newSession(dir string) session {
	s := session{served: serve(dir, []byte(historyPolicy))}
	s.token = allowed(s.Start(ctx, &authority.StartRequest{Agent: "lead", Tenant: tenant, Task: "Find tea."})).Token
	s.vouch(10)
	s.remember(10)
	return s
}

func (s session) call(tool, args, result string) {
	call := allowed(s.Call(ctx, s.token, &authority.CallRequest{Tool: tool, Args: []byte(args)}))
	if result != "" {
		allowed(s.Result(ctx, s.token, call.Call, &authority.Report{Output: measure.Must(rawjson.Parse([]byte(result)))}))
	}
}

func (s session) vouch(count int) {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = fmt.Sprintf(`"id-%d"`, i)
	}
	s.call("search", `{"query": "tea"}`, `{"ids": [`+strings.Join(ids, ",")+`]}`)
}

func (s session) remember(count int) {
	var next atomic.Int32
	together(64, func(int) {
		s.call("memory_write", fmt.Sprintf(`{"topic": "notes", "key": "key-%d", "text": "Keep it brief."}`, next.Add(1)-1), "")
	})(count)
}

// cycling makes a call for each of count values in turn, so that no cache of the last one helps.
func (s session) cycling(tool, args, result string, count int) measure.Work {
	next := 0
	return measure.Repeat(func() {
		next = (next + 7919) % count
		s.call(tool, fmt.Sprintf(args, next), result)
	})
}

func history(dir string) {
	fmt.Println("A call and its result on SQLite, late in a run")
	called, vouched, remembered, written := newSession(dir), newSession(dir), newSession(dir), newSession(dir)
	together(64, func(int) { called.call("open", `{"id": "id-1"}`, `"A page."`) })(100_000)
	vouched.vouch(10_000)
	remembered.remember(10_000)
	written.remember(10_000)
	for _, c := range []struct {
		name               string
		late               session
		tool, args, result string
		count              int
	}{
		{"after 100,000 calls", called, "open", `{"id": "id-%d"}`, `"A page."`, 10},
		{"after 10,000 vouched values", vouched, "open", `{"id": "id-%d"}`, `"A page."`, 10_000},
		{"memory_read after 10,000 entries", remembered, "memory_read", `{"topic": "notes", "key": "key-%d"}`, "", 10_000},
		{"memory_write after 10,000 entries", written, "memory_write", `{"topic": "notes", "key": "key-%d", "text": "Ring back."}`, "", 10_000},
		{"memory_write by the grant that read them one by one", remembered, "memory_write", `{"topic": "notes", "key": "key-%d", "text": "Ring back."}`, "", 10_000},
	} {
		early := newSession(dir)
		times := measure.Each(early.cycling(c.tool, c.args, c.result, 10), c.late.cycling(c.tool, c.args, c.result, c.count))
		measure.Row(c.name, times[1], "%.2fx a new run's %.0f µs", times[1]/times[0], times[0]/1000)
		early.close()
	}
	called.close()
	vouched.close()
	remembered.close()
	written.close()
}
