package policy

import "errors"

// Load reads and compiles a policy file. An error reads "file:line: cause".
func Load(file string) (*Policy, error) { return nil, errors.New("not built yet") }

// Parse compiles source as if it had been read from file.
func Parse(file string, source []byte) (*Policy, error) { return nil, errors.New("not built yet") }
