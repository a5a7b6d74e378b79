package limit

import (
	"regexp"
	"regexp/syntax"

	"github.com/vicar/vicar/internal/rawjson"
	"github.com/vicar/vicar/internal/tree"
)

type matches struct {
	pattern string
	whole   *regexp.Regexp
}

func compileMatches(limit *tree.Node, _ Origin) (check, error) {
	node := limit.Get("matches")
	if node.Kind != rawjson.String {
		return nil, node.Errorf("matches must be one pattern, in quotes")
	}
	// Anchoring the parsed form keeps a stray ) or \Q from reaching the anchors.
	parsed, err := syntax.Parse(node.Text, syntax.Perl)
	if err != nil {
		return nil, node.Errorf("bad pattern: %v", err)
	}
	whole, err := regexp.Compile(`\A(?:` + parsed.String() + `)\z`)
	if err != nil {
		return nil, node.Errorf("bad pattern: %v", err)
	}
	return &matches{node.Text, whole}, nil
}

func (c *matches) refuse(v rawjson.Value, _ *Env) string {
	switch {
	case v.Kind() != rawjson.String:
		return notString
	case !c.whole.MatchString(v.Text()):
		return "does not match the pattern"
	}
	return ""
}

func (c *matches) String() string { return "a string that matches " + c.pattern + " as a whole" }
