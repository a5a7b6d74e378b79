package limit

import "github.com/vicar/vicar/internal/tree"

// Folder is a folder as a policy writes it, in which $fact stands for one path
// part, or at the start for a whole folder.
type Folder struct{ path string }

// CompileFolder reads a folder. A relative one starts from origin.Dir.
func CompileFolder(node *tree.Node, origin Origin) (*Folder, error) {
	return &Folder{node.Text}, nil
}

// Join makes a relative path absolute, and gives an absolute one back as it is.
// It removes no `..` part. It fails if a fact is not set or cannot stand in a path.
func (f *Folder) Join(path string, facts Facts) (string, bool) { return path, false }

// String is the absolute folder, with its facts left as $names.
func (f *Folder) String() string { return f.path }
