package gateway

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/internal/guard"
	"github.com/vicar/vicar/internal/mcpwire"
	"github.com/vicar/vicar/internal/policy"
	"github.com/vicar/vicar/internal/rawjson"
	"github.com/vicar/vicar/internal/upstream"
)

// How long a list waits for a server. One that comes later is announced as a change.
const (
	patienceAlone  = 30 * time.Second
	patienceShared = 8 * time.Second
	patienceKnown  = 3 * time.Second
	patienceSlow   = time.Second
	listTimeout    = 3 * time.Minute
)

func (l *link) patience(alone bool) time.Duration {
	switch {
	case alone:
		return patienceAlone
	case l.slow.Load():
		return patienceSlow
	}
	return patienceShared
}

var methodOf = [...]string{
	upstream.Tools: policy.CallTool, upstream.Prompts: policy.GetPrompt,
	upstream.Resources: policy.ReadResource, upstream.Templates: policy.ReadResource,
}

// list answers with one page, whatever number the servers needed.
func (g *Gateway) list(ctx context.Context, r *request, kind upstream.Kind) *reply {
	if textOf(r.Params.Get("cursor")) != "" {
		return invalidParams("vicar gives every list in one page, so this cursor is not one of its own")
	}
	if kind != upstream.Tools && r.entries(methodOf[kind]) == nil {
		return r.noSuchMethod(string(authority.ChildToolDenied) + ": the policy grants this agent no " + kind.Field())
	}
	definitions, err := g.definitions(ctx, r, kind)
	if err != nil {
		return undecided(err)
	}
	return r.uncached(mcpwire.Object(nil).Set(kind.Field(), mcpwire.List(definitions...)))
}

// definitions gives all of a kind that the grant may use, as JSON.
func (g *Gateway) definitions(ctx context.Context, r *request, kind upstream.Kind) (definitions []string, err error) {
	grant, err := g.engine.GrantByID(ctx, r.standing.Grant())
	if err == nil {
		r.standing, err = g.engine.Standing(ctx, r.token)
	}
	if err != nil || hasEnded(grant) {
		return nil, err
	}
	entries := r.entries(methodOf[kind])
	offers, listed := g.collect(ctx, r, entries, kind), map[string]bool{}
	for _, entry := range entries {
		var more []string
		if offer := offers[entry.Server]; offer.list == nil {
			continue
		} else if kind == upstream.Tools {
			more, err = g.toolsOf(ctx, r, entry, offer)
		} else {
			more, err = g.othersOf(ctx, r, entry, offer, kind, listed)
		}
		if definitions = append(definitions, more...); err != nil {
			return nil, err
		}
	}
	if kind == upstream.Tools {
		definitions = append(definitions, builtinTools(&r.standing)...)
	}
	return definitions, nil
}

// offer is a server's list, which is nil if it gave none in time.
type offer struct {
	link *link
	list *upstream.List
}

// collect asks the servers of some entries, all at once.
func (g *Gateway) collect(ctx context.Context, r *request, entries []*policy.Tool, kind upstream.Kind) map[*policy.Server]*offer {
	offers := map[*policy.Server]*offer{}
	for _, entry := range entries {
		offers[entry.Server] = new(offer)
	}
	var asking sync.WaitGroup
	for server, offer := range offers {
		asking.Go(func() {
			var err error
			if offer.link, err = g.link(ctx, r, server); err != nil {
				slog.Warn("an MCP server is left out of a list", "cause", err)
				return
			}
			offer.list = g.fetch(ctx, offer.link, kind, offer.link.patience(len(offers) == 1))
		})
	}
	asking.Wait()
	return offers
}

// fetch asks a server anew. If that takes too long it goes on in the background, and the last list stands in.
func (g *Gateway) fetch(ctx context.Context, l *link, kind upstream.Kind, patience time.Duration) *upstream.List {
	if l.Cached(kind) != nil {
		patience = min(patience, patienceKnown)
	}
	arrived, gaveUp := make(chan *upstream.List), make(chan struct{})
	defer close(gaveUp)
	asking, cancel := context.WithTimeout(g.life, listTimeout)
	g.spawn(func() {
		defer cancel()
		last := l.Cached(kind)
		list, err := l.List(asking, kind)
		if errors.Is(asking.Err(), context.Canceled) {
			return
		}
		if l.slow.Store(err != nil); err != nil {
			slog.Warn("an MCP server is left out of a list", "server", l.server, "cause", err)
		}
		select {
		case arrived <- list:
		case <-gaveUp:
			if err == nil && last == nil {
				g.announce(l, kind.Changed(), rawjson.Value{})
			}
		}
	})
	select {
	case list := <-arrived:
		return list
	case <-time.After(patience):
		l.slow.Store(true)
	case <-ctx.Done():
	case <-g.life.Done():
	}
	// One is enough to go on in the background, however often clients ask.
	if overdue := &l.overdue[kind]; overdue.CompareAndSwap(false, true) {
		context.AfterFunc(asking, func() { overdue.Store(false) })
	} else {
		cancel()
	}
	return l.Cached(kind)
}

func (g *Gateway) toolsOf(ctx context.Context, r *request, entry *policy.Tool, offer *offer) (definitions []string, err error) {
	var names []string
	var items []*upstream.Item
	for _, item := range offer.list.Items {
		name, fits := entry.LocalName(item.Name)
		if fits && r.standing.Rulebook().Policy.Tool(name) == entry && mayCall(&r.standing, name) {
			names, items = append(names, name), append(items, item)
		}
	}
	err = g.holdToAccepted(ctx, offer.link, upstream.Tools, items)
	for i, item := range items {
		if item.Accepted.Load() {
			definitions = append(definitions, describe(&r.standing, names[i], item.Definition))
		}
	}
	return definitions, err
}

// othersOf is toolsOf for prompts, which are pinned like tools, and for resources, whose names are content.
func (g *Gateway) othersOf(
	ctx context.Context, r *request, entry *policy.Tool, offer *offer, kind upstream.Kind, listed map[string]bool,
) (definitions []string, err error) {
	var items []*upstream.Item
	for _, item := range offer.list.Items {
		if !listed[item.Name] && r.fits(entry, item.Name) {
			listed[item.Name], items = true, append(items, item)
		}
	}
	if kind == upstream.Prompts {
		err = g.holdToAccepted(ctx, offer.link, kind, items)
	}
	for _, item := range items {
		if kind != upstream.Prompts || item.Accepted.Load() {
			definitions = append(definitions, item.Definition.Raw())
		}
	}
	if kind == upstream.Prompts || definitions == nil {
		return definitions, err
	}
	content, err := mcpwire.ParseValue([]byte(mcpwire.List(definitions...)))
	if err != nil {
		slog.Warn("an MCP server is left out of a list", "server", offer.link.server, "cause", err)
		return nil, nil
	}
	answer, err := g.label(ctx, r, entry, content)
	if !answer.Allowed() {
		return nil, err
	}
	return definitions, nil
}

// label has the engine take in what a server says outside any call, as if it were a result of the entry.
func (g *Gateway) label(ctx context.Context, r *request, entry *policy.Tool, content rawjson.Value) (authority.Answer, error) {
	answer, err := g.screen(ctx, r, entry.Name, guard.Result, content)
	if !answer.Allowed() || (entry.Trusted && entry.Class == nil) {
		return answer, err
	}
	input := authority.Input{Source: entry.Name, Text: content.Raw()}
	for _, class := range entry.Class {
		input.Class = class
	}
	return g.engine.Read(ctx, r.token, []authority.Input{input})
}
