package gateway

import (
	"maps"
	"slices"
	"strings"

	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/internal/limit"
	"github.com/vicar/vicar/internal/mcpwire"
	"github.com/vicar/vicar/internal/policy"
	"github.com/vicar/vicar/internal/rawjson"
)

// describe gives a tool's definition as a grant's model should see it: under its name in
// the policy, without its pinned arguments, and with its limits in words.
func describe(standing *authority.Standing, name string, definition rawjson.Value) string {
	permit := standing.Scope().Permit(name)
	described := mcpwire.Object(nil).SetText("name", name).Copy(definition, "name", "inputSchema", "outputSchema").
		Set("inputSchema", describeInput(permit, definition.Get("inputSchema")))
	// Clients reject a result that does not fit the output schema, and a handle never would.
	if !slices.ContainsFunc(standing.Rulebook().Policy.Agents, func(agent *policy.Agent) bool { return agent.Returns.Opaque }) {
		described = described.Set("outputSchema", definition.Get("outputSchema").Raw())
	}
	return described.JSON()
}

func describeInput(permit *authority.Permit, schema rawjson.Value) string {
	if schema.Kind() != rawjson.Object {
		return `{"type":"object"}`
	}
	// A delegating agent's rule is its own words, which must reach a model only with their label.
	var rules []*limit.Rule
	for _, level := range permit.Levels {
		if level.Trusted {
			rules = append(rules, level.Rule)
		}
	}
	pinned := permit.Tool.Pinned
	if rules == nil && pinned == nil {
		return schema.Raw()
	}
	var properties mcpwire.Object
	for property := range schema.Get("properties").Items() {
		if name := property.Key(); !slices.Contains(pinned, name) {
			properties = properties.Set(name, withNotes(property, notesOn(name, rules, permit.Tool.Free)))
		}
	}
	var required, notes []string
	for name := range schema.Get("required").Items() {
		if !slices.Contains(pinned, name.Text()) {
			required = append(required, name.Raw())
		}
	}
	for _, rule := range rules {
		if !isSimple(rule) {
			notes = append(notes, "Allowed: "+rule.String()+".")
		}
	}
	edited := mcpwire.Object(nil).Copy(schema, "properties", "required").Set("properties", properties.JSON())
	if required != nil {
		edited = edited.Set("required", mcpwire.List(required...))
	}
	return withNotes(edited.Value(), notes)
}

// isSimple reports whether a rule has one form, so that each argument's limit stands by itself.
func isSimple(rule *limit.Rule) bool { return len(slices.Collect(rule.Forms())) == 1 }

func notesOn(argument string, rules []*limit.Rule, free *rawjson.Paths) (notes []string) {
	for _, rule := range rules {
		if !rule.Admits(argument) && free.Member(argument) == nil {
			return []string{"Not allowed here: leave it out."}
		}
		for name, limit := range rule.Limits() {
			if allowed := limit.String(); name == argument && isSimple(rule) && allowed != "anything" {
				notes = append(notes, "Allowed: "+allowed+".")
			}
		}
	}
	return slices.Compact(notes)
}

func withNotes(schema rawjson.Value, notes []string) string {
	if notes == nil || schema.Kind() != rawjson.Object {
		return schema.Raw()
	}
	description := strings.TrimSpace(textOf(schema.Get("description")) + "\n" + strings.Join(notes, "\n"))
	return mcpwire.Object(nil).Copy(schema, "description").SetText("description", description).JSON()
}

// builtinTools describes the memory tools that the grant may call.
func builtinTools(standing *authority.Standing) (definitions []string) {
	p := standing.Rulebook().Policy
	text := func(description string) mcpwire.Object {
		return mcpwire.Object(nil).SetText("type", "string").SetText("description", description)
	}
	topic := text("What the memory is kept for.").Set("enum", textList(slices.Sorted(maps.Keys(p.Topics))))
	for _, tool := range p.Tools {
		if !tool.Builtin || !mayCall(standing, tool.Name) {
			continue
		}
		description, required := "Read the newest entry for each key of a topic in the shared memory.", `["topic"]`
		properties := mcpwire.Object(nil).Set("topic", topic.JSON()).Set("key", text("The entry's name within its topic.").JSON())
		if tool.Name == policy.MemoryWrite {
			description, required = "Keep a text in the shared memory, in place of any earlier one with that key.", `["topic","key","text"]`
			properties = properties.Set("text", text("What to remember.").JSON())
		}
		schema := mcpwire.Object(nil).SetText("type", "object").Set("properties", properties.JSON()).Set("required", required)
		definition := mcpwire.Object(nil).SetText("description", description).Set("inputSchema", schema.JSON())
		definitions = append(definitions, describe(standing, tool.Name, definition.Value()))
	}
	return definitions
}
