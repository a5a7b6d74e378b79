package limit

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

const (
	separator   = string(filepath.Separator)
	onWindows   = runtime.GOOS == "windows"
	longestPath = 4096
)

// cleanPath gives an absolute path in its shortest form, or the reason why it cannot be judged.
func cleanPath(path string) (clean, reason string) {
	switch {
	case !filepath.IsAbs(path):
		return "", "is not an absolute path"
	case len(path) > longestPath:
		return "", "is longer than the limit of 4096 bytes for a path"
	case strings.IndexByte(path, 0) >= 0:
		return "", "has a NUL"
	case strings.Contains(path, "..") && hasParentPart(path):
		return "", hasParent
	}
	if onWindows || strings.Contains(path, "/.") || strings.Contains(path, "//") || path[len(path)-1] == '/' {
		path = filepath.Clean(path)
	}
	if onWindows && hasWindowsAlias(path[len(filepath.VolumeName(path)):]) {
		return "", "has a name that Windows takes for another"
	}
	return path, ""
}

// hasWindowsAlias finds a stream, a short name like PRIVAT~1, or an ending that Windows drops.
func hasWindowsAlias(path string) bool {
	for name := range strings.FieldsFuncSeq(path, isSlash) {
		stem, _, _ := strings.Cut(name, ".")
		unnumbered := strings.TrimRight(stem, "0123456789")
		short := len(stem) <= 8 && unnumbered != stem && strings.HasSuffix(unnumbered, "~")
		if short || strings.Contains(name, ":") || strings.TrimRight(name, ". ") != name {
			return true
		}
	}
	return false
}

// within gives a path relative to a folder, if it is at or inside it. Both are clean.
func within(path, folder string) (relative string, ok bool) {
	if len(path) < len(folder) {
		return "", false
	}
	start, rest := path[:len(folder)], path[len(folder):]
	switch {
	case start != folder && (!onWindows || !strings.EqualFold(start, folder)):
		return "", false
	case rest == "" || os.IsPathSeparator(folder[len(folder)-1]):
		return rest, true
	}
	return rest[1:], os.IsPathSeparator(rest[0])
}

func child(folder, name string) string {
	if folder == "" || os.IsPathSeparator(folder[len(folder)-1]) {
		return folder + name
	}
	return folder + separator + name
}

// A pathBuffer lets a path be built on the stack.
type pathBuffer [256]byte

// view is bytes as a string, which is good only while they stay as they are.
func view(bytes []byte) string { return unsafe.String(unsafe.SliceData(bytes), len(bytes)) }

// fold gives the same text for all letter cases and Unicode forms of a name. It may use scratch to hold it.
func fold(text string, scratch []byte) string {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	// Eight bytes are lowered at once, so pad the text to let the last ones be read so too.
	scratch = append(append(scratch[:0], text...), 0, 0, 0, 0, 0, 0, 0)
	for rest := scratch; len(rest) >= 8; rest = rest[8:] {
		word := binary.LittleEndian.Uint64(rest)
		if word&tops != 0 {
			return norm.NFC.String(cases.Fold().String(norm.NFD.String(strings.Clone(text))))
		}
		upper := (word + (0x80-'A')*ones) &^ (word + (0x7f-'Z')*ones) & tops
		binary.LittleEndian.PutUint64(rest, word|upper>>2)
	}
	return view(scratch[:len(text)])
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}
