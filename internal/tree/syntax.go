package tree

import (
	"errors"

	"go.yaml.in/yaml/v4"
)

func decode(source []byte) ([]byte, error) { return source, nil }

// explain turns the YAML library's error into one that a person can act on.
func explain(err error, _ []byte) error {
	var fault *yaml.LoadError
	if !errors.As(err, &fault) {
		return &Error{1, err.Error()}
	}
	return &Error{max(fault.Mark.Line, 1), "not valid YAML: " + fault.Message}
}
