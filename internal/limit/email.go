package limit

import "github.com/vicar/vicar/internal/tree"

func compileEmail(limit *tree.Node, _ Origin) (check, error) {
	return nil, limit.Errorf("email is not built yet")
}
