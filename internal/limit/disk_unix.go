//go:build unix

package limit

import (
	"io/fs"
	"syscall"
)

func isLink(info fs.FileInfo) bool { return info.Mode()&fs.ModeSymlink != 0 }

// mayHaveOtherNames reports whether a file may be a hard link.
func mayHaveOtherNames(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return !ok || stat.Nlink > 1
}
