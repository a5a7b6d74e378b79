package guard

import (
	"regexp"
	"slices"
	"strings"

	"github.com/vicar/vicar/internal/tree"
)

func compileLinks(allow *tree.Node) (scanner, error) {
	var prefixes []*tree.Node
	if allow != nil {
		var err error
		if prefixes, err = allow.Strings(); err != nil {
			return nil, err
		}
	}
	link := regexp.MustCompile(`(?i)[a-z]+://[^\s<>")]+`)
	return func(_, text string) string {
		for _, found := range link.FindAllString(text, -1) {
			if !slices.ContainsFunc(prefixes, func(p *tree.Node) bool { return strings.HasPrefix(found, p.Text) }) {
				return "found a link that it does not allow"
			}
		}
		return ""
	}, nil
}
