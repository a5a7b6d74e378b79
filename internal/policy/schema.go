package policy

import (
	"math"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/vicar/vicar/internal/number"
	"github.com/vicar/vicar/internal/rawjson"
	"github.com/vicar/vicar/internal/tree"
)

// Schema is the JSON Schema of an agent's result.
type Schema struct {
	source   string
	resolved *jsonschema.Resolved
}

func compileSchema(node *tree.Node) (*Schema, error) {
	source := node.AppendJSON(nil)
	var schema jsonschema.Schema
	if err := schema.UnmarshalJSON(source); err != nil {
		return nil, node.Errorf("bad schema: %v", err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return nil, node.Errorf("bad schema: %v", err)
	}
	return &Schema{string(source), resolved}, nil
}

func checkReleasable(node *tree.Node) error {
	if node.Get("type") == nil && node.Get("enum") == nil {
		return node.Errorf("release needs a closed schema")
	}
	return nil
}

// Admits reports whether a result fits the schema.
func (s *Schema) Admits(result rawjson.Value) bool {
	return s.resolved.Validate(plain(result)) == nil
}

// Release rewrites a result that the schema admits in one fixed form, so that
// its spelling (key order, spaces, escapes, digits) can carry nothing.
func (s *Schema) Release(result rawjson.Value) rawjson.Value {
	text, _ := json.Marshal(plain(result), json.Deterministic(true))
	released, _ := rawjson.Parse(text)
	return released
}

// String is the schema as compact JSON.
func (s *Schema) String() string { return s.source }

func plain(v rawjson.Value) any {
	switch v.Kind() {
	case rawjson.Bool:
		return v.Raw() == "true"
	case rawjson.String:
		return v.Text()
	case rawjson.Number:
		f, _ := strconv.ParseFloat(string(number.Parse(v.Raw()).AppendCanonical(nil)), 64)
		return max(-math.MaxFloat64, min(f, math.MaxFloat64))
	case rawjson.List:
		items := []any{}
		for item := range v.Items() {
			items = append(items, plain(item))
		}
		return items
	case rawjson.Object:
		members := map[string]any{}
		for member := range v.Items() {
			members[member.Key()] = plain(member)
		}
		return members
	}
	return nil
}
