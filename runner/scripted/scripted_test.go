package scripted

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vicar/vicar/runner"
)

func TestResultsAreFilledInAsText(t *testing.T) {
	script, err := Parse("s.yaml", []byte(`a: [{say: first}, {if: other, say: no}, {say: <<1>> <<last>> <<9>>, call: put, args: {text: <<1>>}}]`))
	if err != nil {
		t.Fatal(err)
	}
	response, err := script.Generate(t.Context(), &runner.Request{Agent: "a", Messages: []runner.Message{
		{Role: runner.UserRole}, {Role: runner.AssistantRole}, {Role: runner.ToolRole, Text: `"<<2>>"`}, {Role: runner.ToolRole, Text: "two"},
	}})
	if err != nil || response.Text != `"<<2>>" two <<9>>` || response.Calls[0].Args != `{"text":"\"<<2>>\""}` {
		t.Errorf("got %+v, %v", response, err)
	}
}

var faults = map[string]string{
	"[]":                        "s.yaml:1: a script must map",
	"a: hello":                  "s.yaml:1: the turns of a must be a list",
	"a:\n  - hello":             "s.yaml:2: a turn must be a mapping",
	"a:\n  - {args: {}}":        "s.yaml:2: args needs the key call",
	"a:\n  - {calls: x}":        "s.yaml:2: calls must be a list",
	"a:\n  - calls: [{cal: x}]": `s.yaml:2: unknown key "cal"`,
	"a:\n  - {tokens: many}":    "s.yaml:2: tokens must be",
	"a:\n  - {wait: soon}":      "s.yaml:2: wait:",
}

func TestFaultsNameTheirLine(t *testing.T) {
	for source, want := range faults {
		if _, err := Parse("s.yaml", []byte(source)); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%q gave %v, want %s", source, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for source := range faults {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if script, err := Parse("s.yaml", []byte(source)); (script == nil) == (err == nil) {
			t.Errorf("got %v and %v", script, err)
		}
	})
}
