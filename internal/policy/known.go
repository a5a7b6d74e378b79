package policy

import (
	"github.com/vicar/vicar/internal/limit"
	"github.com/vicar/vicar/internal/rawjson"
	"github.com/vicar/vicar/internal/tree"
)

// Known has the keys of a tool that add to what counts as known, or to what must be.
type Known struct {
	// Creates are where a write's result has the id of what it newly made.
	Creates []Vouch
	// URLs has the arguments that are web addresses.
	URLs map[string]Reach
	// Links says that the links in free arguments must be the user's, or Listed, which may be nil.
	Links  bool
	Listed *limit.URLs
}

// Reach is how much a URL in the user's words makes known.
type Reach uint8

// The reaches.
const (
	Page Reach = iota
	Site
)

var reachNames = []string{"page", "site"}

func (r Reach) String() string { return reachNames[r] }

// knownFields must be read after the tool's effect and its free arguments.
func (t *toolLoader) knownFields() fields {
	return fields{
		{"creates", eachMember(t.creates)},
		{"urls", eachMember(t.urlArgument)},
		{"known_links", t.knownLinks},
	}
}

func (t *toolLoader) creates(node *tree.Node) error {
	if t.written.Effect != Write {
		return node.Errorf("only a write creates something, and %s is a %s; use vouches", t.Name, t.written.Effect)
	}
	vouch, err := readVouch(node)
	t.Creates = append(t.Creates, vouch)
	return err
}

func (t *toolLoader) urlArgument(node *tree.Node) error {
	var reach Reach
	err := choice(&reach, reachNames)(node)
	if t.URLs == nil {
		t.URLs = map[string]Reach{}
	}
	t.URLs[node.Key] = reach
	return err
}

func (t *toolLoader) knownLinks(node *tree.Node) (err error) {
	switch node.Kind {
	case rawjson.Bool:
		t.Links, err = node.Bool()
	case rawjson.String, rawjson.List:
		t.Links = true
		t.Listed, err = limit.CompileURLs(node)
	default:
		return node.Errorf("known_links must be true, or the URLs that links may lead to")
	}
	if err == nil && t.Links && t.Free == nil {
		return node.Errorf("known_links looks at free arguments, and %s has none", t.Name)
	}
	return err
}
