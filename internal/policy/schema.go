package policy

import "github.com/vicar/vicar/internal/rawjson"

// Schema is the JSON Schema of an agent's result.
type Schema struct{}

// Admits reports whether a result fits the schema.
func (s *Schema) Admits(result rawjson.Value) bool { return false }

// Release rewrites a result that the schema admits in one fixed form, so that
// its spelling (key order, spaces, escapes, digits) can carry nothing.
func (s *Schema) Release(result rawjson.Value) rawjson.Value { return result }

// String is the schema as compact JSON.
func (s *Schema) String() string { return "" }
