package limit

import "github.com/vicar/vicar/internal/tree"

func compilePrefix(limit *tree.Node, _ Origin) (check, error) {
	return nil, limit.Errorf("prefix is not built yet")
}
