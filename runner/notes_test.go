package runner

import (
	"reflect"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"
)

func TestANoteReadsBackAsItWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		written := []entry{
			{Said: &said{Text: rapid.String().Draw(t, "text"), State: rapid.String().Draw(t, "state"), Calls: rapid.SliceOfN(rapid.Make[wish](), 1, 3).Draw(t, "calls")}},
			{Step: rapid.Int().Draw(t, "step"), Outcome: new(rapid.Make[outcome]().Draw(t, "outcome"))},
			{User: rapid.String().Draw(t, "user")},
		}
		var read []entry
		if err := json.Unmarshal(encode(written...), &read); err != nil || !reflect.DeepEqual(read, written) {
			t.Fatalf("%s reads as %+v, %v", encode(written...), read, err)
		}
	})
}
