package runner

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/internal/gateway"
	"github.com/vicar/vicar/internal/policy"
)

const (
	askPrefix      = "ask_"
	transferPrefix = "transfer_to_"
)

// route is what a name in a model's call stands for.
type route struct {
	kind routeKind
	// name is the tool's or the agent's, in the policy.
	name string
}

type routeKind uint8

const (
	toTool routeKind = iota
	toWorker
	toReceiver
)

// offer is the tools that a model is shown. It guides the model, and decides nothing.
type offer struct {
	specs  []ToolSpec
	routes map[string]route
}

func (o *offer) add(spec ToolSpec, to route) {
	plain := plainName(spec.Name)
	spec.Name = plain
	for n := 2; o.routes[spec.Name].name != ""; n++ {
		suffix := "_" + strconv.Itoa(n)
		spec.Name = plain[:min(len(plain), maxNameLength-len(suffix))] + suffix
	}
	o.specs, o.routes[spec.Name] = append(o.specs, spec), to
}

func (a *agent) makeOffer(ctx context.Context) error {
	a.offer.routes = map[string]route{}
	served, err := a.servedSpecs(ctx)
	if err != nil {
		return err
	}
	for _, spec := range append(served, a.funcSpecs()...) {
		a.offer.add(spec, route{toTool, spec.Name})
	}
	a.warnOfMissingTools()
	if a.info.Remaining[policy.Depth.String()] != "0" {
		for _, entry := range a.entry().Delegates {
			a.offer.add(delegateSpec(entry), route{toWorker, entry.Name})
		}
	}
	for _, entry := range a.entry().Handoffs {
		description := strings.TrimSpace("Hand the conversation to the agent " + entry.Name + ". " + entry.Description)
		a.offer.add(ToolSpec{transferPrefix + entry.Name, description, json.RawMessage(transferSchema)}, route{toReceiver, entry.Name})
	}
	return nil
}

func delegateSpec(entry *policy.Agent) ToolSpec {
	description := "Give a task to the agent " + entry.Name + ", and get its result. Several calls in one turn run in parallel. " + entry.Description
	if entry.Returns.Opaque && !entry.Returns.Release {
		description += " Its result is a handle."
	}
	return ToolSpec{askPrefix + entry.Name, strings.TrimSpace(description), json.RawMessage(askSchema)}
}

// maxSchemas bounds the cache of schemas, to which every narrowed grant adds.
const maxSchemas = 4096

type schemaKey struct {
	permit *authority.Permit
	tool   string
}

func (a *agent) funcSpecs() (specs []ToolSpec) {
	for _, tool := range a.config.Tools {
		if permit := a.standing.Scope().Permit(tool.Name); permit != nil && permit.WithheldBy == nil && !isServed(permit.Tool) {
			specs = append(specs, ToolSpec{tool.Name, tool.Description, a.schemaOf(schemaKey{permit, tool.Name})})
		}
	}
	return specs
}

func (r *Runner) schemaOf(key schemaKey) json.RawMessage {
	if schema, known := r.schemas.Load(key); known {
		return schema.(json.RawMessage)
	}
	if r.schemasMade.Add(1)%maxSchemas == 0 {
		r.schemas.Clear()
	}
	schema := json.RawMessage(gateway.InputSchema(key.permit, r.funcs[key.tool].schema))
	r.schemas.Store(key, schema)
	return schema
}

func (a *agent) warnOfMissingTools() {
	if a.config.Events == nil {
		return
	}
	offered := map[string]bool{}
	for _, to := range a.offer.routes {
		offered[to.name] = true
	}
	missing := slices.DeleteFunc(slices.Clone(a.info.Tools), func(name string) bool { return offered[name] || strings.Contains(name, "*") })
	if len(missing) > 0 {
		a.tell(Event{Type: Notice, Message: "not offered, since no server or function runs them: " + strings.Join(missing, ", ")})
	}
}

// routeOf also routes what was never offered, so that the engine refuses it for the right reason.
func (a *agent) routeOf(name string) route {
	if to, offered := a.offer.routes[name]; offered {
		return to
	}
	if tool := a.policy().Tool(name); tool == nil || tool.IsPattern {
		if agent, asks := strings.CutPrefix(name, askPrefix); asks && a.policy().Agent(agent) != nil {
			return route{toWorker, agent}
		}
		if agent, transfers := strings.CutPrefix(name, transferPrefix); transfers && a.policy().Agent(agent) != nil {
			return route{toReceiver, agent}
		}
	}
	if name == "" {
		name = plainName(name)
	}
	return route{toTool, name}
}
