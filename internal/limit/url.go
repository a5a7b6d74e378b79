package limit

import "github.com/vicar/vicar/internal/tree"

func compileURL(limit *tree.Node, _ Origin) (check, error) {
	return nil, limit.Errorf("url is not built yet")
}
