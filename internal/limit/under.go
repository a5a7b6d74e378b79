package limit

import "github.com/vicar/vicar/internal/tree"

func compileUnder(limit *tree.Node, _ Origin) (check, error) {
	return nil, limit.Errorf("under is not built yet")
}
