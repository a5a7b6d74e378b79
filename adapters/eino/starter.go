package vicareino

import (
	"context"
	"slices"

	"go.yaml.in/yaml/v4"
)

const starterHead = "# Every tool counts as a write with untrusted results, so each call after the first asks.\n" +
	"# Give each tool its effect and its free arguments, and limit the others under allow.\n"

type starterEntry struct {
	Allow     map[string]any `yaml:"allow,omitempty"`
	PassOn    map[string]any `yaml:"pass_on,omitempty"`
	Delegates []string       `yaml:"delegates,omitempty,flow"`
	Handoffs  []string       `yaml:"handoffs,omitempty,flow"`
}

// StarterPolicy writes a first policy for an agent and all that it can reach.
func StarterPolicy(ctx context.Context, first *Agent) (string, error) {
	tools, entries := map[string]map[string]string{}, map[string]*starterEntry{}
	for _, agent := range first.reachable() {
		entry, err := agent.entry(ctx)
		if err != nil {
			return "", err
		}
		entries[agent.Name(ctx)] = entry
		for name := range entry.Allow {
			tools[name] = map[string]string{"effect": "write"}
		}
	}
	for _, agent := range first.reachable() {
		entry := entries[agent.Name(ctx)]
		for _, below := range agent.reachable() {
			for name := range entries[below.Name(ctx)].Allow {
				if _, own := entry.Allow[name]; !own {
					entry.PassOn[name] = nil
				}
			}
		}
	}
	text, err := yaml.Dump(struct{ Tools, Agents any }{tools, entries})
	return starterHead + string(text), err
}

func (a *Agent) entry(ctx context.Context) (*starterEntry, error) {
	roles, err := rolesOf(ctx, a.tools)
	entry := &starterEntry{Allow: map[string]any{}, PassOn: map[string]any{}}
	for name, role := range roles {
		if role == ordinary {
			entry.Allow[name] = nil
		}
	}
	for _, child := range a.delegates() {
		entry.Delegates = append(entry.Delegates, child.Name(ctx))
	}
	for _, receiver := range a.receivers {
		entry.Handoffs = append(entry.Handoffs, receiver.Name(ctx))
	}
	return entry, err
}

func (a *Agent) delegates() (children []*Agent) {
	for _, each := range a.tools {
		if sub, ok := each.(*agentTool); ok {
			children = append(children, sub.agent)
		}
	}
	return children
}

// reachable gives the agent itself, and all that could work below it.
func (a *Agent) reachable() []*Agent {
	found := []*Agent{a}
	for i := 0; i < len(found); i++ {
		for _, next := range slices.Concat(found[i].delegates(), found[i].receivers) {
			if !slices.Contains(found, next) {
				found = append(found, next)
			}
		}
	}
	return found
}
