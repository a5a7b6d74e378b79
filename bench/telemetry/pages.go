package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vicar/vicar/bench/measure"
	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/internal/console"
	"github.com/vicar/vicar/internal/engine"
	"github.com/vicar/vicar/internal/keys"
	"github.com/vicar/vicar/internal/policy"
	"github.com/vicar/vicar/journal/sqlite"
)

const desk = `
memory: {notes: {scope: tenant}}
tools: {look: {effect: lookup}, pay: }
agents:
  clerk: {allow: {look: , pay: , memory_write: }, ask: [pay], delegates: [clerk], budget: {children: 1000000, calls: 100000000}}
`

// site is a console on a store, half of whose events are in one run.
type site struct {
	engine  *engine.Engine
	handler http.Handler
	cookie  string
	// pages has each page's name and path.
	pages [][2]string
}

func comparePages(dir string) {
	small, large := newSite(dir, *events/10), newSite(dir, *events)
	fmt.Printf("The console's pages\n  %-32s %15d events %9d events\n", "", *events/10, *events)
	for i, page := range small.pages {
		var few, many []float64
		for range rounds {
			few, many = append(few, small.get(page[1])), append(many, large.get(large.pages[i][1]))
		}
		slices.Sort(few)
		slices.Sort(many)
		fmt.Printf("  %-32s %19.2f ms %13.2f ms %6.2fx\n", page[0], few[rounds/2], many[rounds/2], many[rounds/2]/few[rounds/2])
	}
}

func newSite(dir string, events int) *site {
	ctx := context.Background()
	store := measure.Must(sqlite.Open(ctx, filepath.Join(dir, fmt.Sprint(events, ".db"))))
	e := measure.Must(engine.Open(engine.Config{Policy: measure.Must(policy.Parse("desk.yaml", []byte(desk))), Store: store}))
	s := &site{engine: e, handler: console.New(e, keys.NewRing(store, admin))}
	note := func(key string) string {
		return measure.Must(e.WriteMemory(ctx, authority.HostWrite{Tenant: "acme", Topic: "notes", Key: key, Text: "x"}))
	}
	oldest, large, newest := note("first"), s.fill(ctx, events), note("last")
	late := measure.Must(e.Delegate(ctx, large.Token, &authority.DelegateRequest{Agent: "clerk", Task: "the last part"}))
	small := measure.Must(e.Start(ctx, &authority.StartRequest{Agent: "clerk", Tenant: "acme", Task: "a task"}))
	s.pages = [][2]string{
		{"runs", "runs"}, {"the large run", "runs/" + large.Grant.Run}, {"its refusals", "runs/" + large.Grant.Run + "?only=refused"},
		{"its root grant", "grants/" + large.Grant.ID}, {"approvals", "approvals"}, {"memory", "memory?tenant=acme"},
		{"the newest memory entry", "memory/" + newest}, {"the oldest memory entry", "memory/" + oldest},
		{"why, in a small run", "why/" + small.Grant.ID}, {"why, at the large run's end", "why/" + late.Grant.ID},
		{"most refused", "rankings/denied"}, {"widest", "rankings/widest"}, {"longest lived", "rankings/longest"},
	}
	request, answer := httptest.NewRequest(http.MethodPost, console.Path+"sign-in", strings.NewReader("key="+admin)), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	s.handler.ServeHTTP(answer, request)
	s.cookie, _, _ = strings.Cut(answer.Header().Get("Set-Cookie"), ";")
	return s
}

// fill makes grants of 50 events each. Half are runs of their own, which each leave an approval waiting and a memory entry.
func (s *site) fill(ctx context.Context, events int) authority.Answer {
	const workers = 100
	start := func() authority.Answer {
		return measure.Must(s.engine.Start(ctx, &authority.StartRequest{Agent: "clerk", Tenant: "acme", Task: "a task"}))
	}
	call := func(grant authority.Answer, tool, args string) string {
		return measure.Must(s.engine.Call(ctx, grant.Token, &authority.CallRequest{Tool: tool, Args: []byte(args)})).Call
	}
	root := start()
	var filling sync.WaitGroup
	for range workers {
		filling.Go(func() {
			for range events / 100 / workers {
				own, child := start(), measure.Must(s.engine.Delegate(ctx, root.Token, &authority.DelegateRequest{Agent: "clerk", Task: "a part"}))
				for range 23 {
					for _, grant := range []authority.Answer{own, child} {
						measure.Must(s.engine.Result(ctx, grant.Token, call(grant, "look", `{"id":7}`), new(authority.Report)))
					}
				}
				call(own, "memory_write", `{"topic":"notes","key":"k","text":"a note"}`)
				call(own, "pay", `{"amount":1}`)
				call(child, "nothing", `{}`)
				measure.Must(s.engine.Finish(ctx, child.Token, new(authority.Report)))
			}
		})
	}
	filling.Wait()
	return root
}

// get gives the milliseconds that a page takes.
func (s *site) get(page string) float64 {
	request, answer := httptest.NewRequest(http.MethodGet, console.Path+page, nil), httptest.NewRecorder()
	request.Header.Set("Cookie", s.cookie)
	began := time.Now()
	if s.handler.ServeHTTP(answer, request); answer.Code != http.StatusOK {
		panic(fmt.Sprintf("%s: status %d", page, answer.Code))
	}
	return time.Since(began).Seconds() * 1e3
}
