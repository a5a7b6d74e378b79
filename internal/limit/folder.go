package limit

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/vicar/vicar/internal/rawjson"
	"github.com/vicar/vicar/internal/tree"
)

// Folder is a folder as a policy writes it, with facts still to fill in. A leading
// $fact is an absolute folder, and any other stays between two slashes.
type Folder struct{ template template }

// CompileFolder reads a folder. A relative one starts from origin.Dir.
func CompileFolder(node *tree.Node, origin Origin) (*Folder, error) {
	if node.Kind != rawjson.String || node.Text == "" {
		return nil, node.Errorf("a folder must be a path such as ./docs")
	}
	folder, reason := parseFolder(node.Text, origin.Dir)
	if reason != "" {
		return nil, node.Errorf("the folder %q %s", node.Text, reason)
	}
	return folder, nil
}

func parseFolder(text, dir string) (folder *Folder, reason string) {
	t, ok := parseTemplate(text)
	if !ok {
		return nil, "has a ${ with no name or no }"
	}
	// While the path is cleaned, a NUL holds the place of each fact.
	texts := make([]string, len(t))
	for i, piece := range t {
		texts[i] = piece.text
	}
	path := strings.Join(texts, "\x00")
	_, afterFact, _ := strings.Cut(path, "\x00")
	switch {
	case strings.Contains(text, "\x00"):
		return nil, "has a NUL"
	case path[0] == '~':
		return nil, "starts with ~, which is not expanded; write the whole path, or start with a fact"
	case strings.Contains(path, "*"):
		return nil, "has a *, but is no pattern; all that is inside a folder is covered anyway"
	case hasParentPart(afterFact):
		return nil, "has a .. part after a fact"
	case path[0] == 0 && afterFact != "" && !os.IsPathSeparator(afterFact[0]):
		return nil, "starts with a fact, which stands for a whole folder there; put ./ before it to make it part of a name"
	case path[0] == 0 || filepath.IsAbs(path):
		path = filepath.Clean(path)
	case !filepath.IsAbs(dir):
		return nil, "must be an absolute path here"
	default:
		path = filepath.Join(dir, path)
	}
	for i, text := range strings.Split(path, "\x00") {
		t[i].text = text
	}
	return &Folder{t}, ""
}

// path is the clean absolute folder, for which it may use scratch.
func (f *Folder) path(facts Facts, scratch []byte) (string, bool) {
	if len(f.template) == 1 {
		return f.template[0].text, true
	}
	path := scratch[:0]
	for _, piece := range f.template {
		if len(path) > 0 && piece.text != "" && os.IsPathSeparator(path[len(path)-1]) {
			path = path[:len(path)-1] // the fact was the root, and the text starts with a separator too
		}
		path = append(path, piece.text...)
		value, ok := "", true
		if len(path) == 0 {
			value, ok = facts.folder(piece.fact)
		} else if piece.fact != "" {
			value, ok = facts.pathPart(piece.fact)
		}
		if !ok {
			return "", false
		}
		path = append(path, value...)
	}
	return view(path), true
}

// Join makes a relative path absolute, and gives an absolute one back as it is.
// It removes no `..` part. It fails if a fact is not set or cannot stand in a path.
func (f *Folder) Join(path string, facts Facts) (string, bool) {
	if filepath.IsAbs(path) {
		return path, true
	}
	folder, ok := f.path(facts, nil)
	if !ok {
		return path, false
	}
	for path != "" && (os.IsPathSeparator(path[0]) || path[0] == '.' && (len(path) == 1 || os.IsPathSeparator(path[1]))) {
		path = path[1:]
	}
	if path == "" {
		return folder, true
	}
	return child(folder, path), true
}

// String is the absolute folder, with its facts left as $names.
func (f *Folder) String() string { return f.template.String() }
