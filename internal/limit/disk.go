package limit

import (
	"io/fs"
	"os"
)

// LocalDisk is this machine's disk.
type LocalDisk struct{}

// Lstat is os.Lstat.
func (LocalDisk) Lstat(path string) (fs.FileInfo, error) { return os.Lstat(path) }

// Readlink is os.Readlink.
func (LocalDisk) Readlink(path string) (string, error) { return os.Readlink(path) }

// ReadDir is os.ReadDir.
func (LocalDisk) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }

// File is one of vicar's own files, known both by its name and by where that leads.
type File struct{ path string }

// NewFile locates the file with that absolute path, which need not exist.
func NewFile(disk Disk, path string) File { return File{path} }
