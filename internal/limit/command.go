package limit

import "github.com/vicar/vicar/internal/tree"

func compileCommand(limit *tree.Node, _ Origin) (check, error) {
	return nil, limit.Errorf("command is not built yet")
}
