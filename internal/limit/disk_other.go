//go:build !unix

package limit

import "io/fs"

// isLink counts a junction, which Windows reports as irregular and not as a folder.
func isLink(info fs.FileInfo) bool {
	return info.Mode()&fs.ModeSymlink != 0 || (info.Mode()&fs.ModeIrregular != 0 && !info.IsDir() && info.Size() == 0)
}

// mayHaveOtherNames reports whether a file may be a hard link.
func mayHaveOtherNames(fs.FileInfo) bool { return true }
