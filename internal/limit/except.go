package limit

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/vicar/vicar/internal/tree"
)

// mostEntries is how many entries one check may read to learn what a folder holds.
const mostEntries = 1_000_000

// exception is a glob beside `under`.
type exception struct {
	template template
	// glob is ready to use unless the template has facts.
	glob glob
}

// glob is a folded pattern, relative to a folder.
type glob struct {
	// covering matches what the pattern does, and all inside that.
	covering string
	// parts are the pattern's leading parts that each match exactly one name.
	parts []string
}

// compileException makes a glob relative to the folder. An absolute one for another folder gives nil.
func compileException(entry *tree.Node, folder *Folder) (*exception, error) {
	text := entry.Text
	if relative, ok := within(filepath.Clean(text), folder.String()); ok {
		text = filepath.ToSlash(relative)
	} else if filepath.IsAbs(text) || path.IsAbs(text) {
		return nil, nil
	}
	text = path.Clean(text)
	t, ok := parseTemplate(text)
	switch {
	case !ok || !doublestar.ValidatePattern(text):
		return nil, entry.Errorf("bad glob %q", entry.Text)
	case text == "." || hasParentPart(text) || strings.HasPrefix(text, "~/"):
		return nil, entry.Errorf("the glob %q must name something inside the folder", entry.Text)
	case text[0] == '!':
		return nil, entry.Errorf(`the glob %q starts with !, but an exception cannot be undone; write \! for that character`, entry.Text)
	}
	return &exception{t, newGlob(t[0].text)}, nil
}

func newGlob(pattern string) glob {
	pattern = fold(pattern, nil)
	for strings.HasSuffix(pattern, "/**") {
		pattern = strings.TrimSuffix(pattern, "/**")
	}
	g := glob{covering: pattern + "/**"}
	for part := range strings.SplitSeq(pattern, "/") {
		if strings.Contains(part, "**") || !doublestar.ValidatePattern(part) {
			break
		}
		g.parts = append(g.parts, part)
	}
	return g
}

// resolve fills in the facts, whose text is never a pattern.
func (e *exception) resolve(facts Facts) (glob, bool) {
	if len(e.template) == 1 {
		return e.glob, true
	}
	var pattern strings.Builder
	for _, piece := range e.template {
		pattern.WriteString(piece.text)
		if piece.fact == "" {
			continue
		}
		value, ok := facts.pathPart(piece.fact)
		if !ok {
			return glob{}, false
		}
		for _, r := range value {
			if strings.ContainsRune("*?[]{},!^-", r) {
				pattern.WriteByte('\\')
			}
			pattern.WriteRune(r)
		}
	}
	return newGlob(pattern.String()), true
}

// mayMatchBelow reports whether anything in a folded, relative folder could match.
func (g *glob) mayMatchBelow(folder string) bool {
	for _, part := range g.parts {
		if folder == "" {
			break
		}
		var name string
		if name, folder, _ = strings.Cut(folder, "/"); !doublestar.MatchUnvalidated(part, name) {
			return false
		}
	}
	return true
}

type globs []glob

// cover reports whether a relative path matches, or lies inside a match.
func (gs globs) cover(relative string) bool {
	if len(gs) == 0 || relative == "" {
		return false
	}
	var scratch pathBuffer
	relative = fold(relative, scratch[:])
	if onWindows {
		relative = strings.ReplaceAll(relative, separator, "/")
	}
	for i := range gs {
		if doublestar.MatchUnvalidated(gs[i].covering, relative) {
			return true
		}
	}
	return false
}

// refuseContents looks for a match in a folder on the disk, whose relative path is given. It follows no link.
func (gs globs) refuseContents(disk Disk, folder, relative string, room *int) string {
	folded, worthReading := filepath.ToSlash(fold(relative, nil)), false
	for i := range gs {
		worthReading = worthReading || gs[i].mayMatchBelow(folded)
	}
	if !worthReading {
		return ""
	}
	entries, err := disk.ReadDir(folder)
	if err != nil && !isAbsent(err) {
		return notFollowed
	}
	if *room -= len(entries); *room < 0 {
		return "is a folder with more than the limit of 1,000,000 entries to check for exceptions"
	}
	for _, entry := range entries {
		if gs.cover(child(relative, entry.Name())) {
			return "is a folder that holds an excepted path"
		}
	}
	for _, entry := range entries {
		if entry.IsDir() {
			if reason := gs.refuseContents(disk, child(folder, entry.Name()), child(relative, entry.Name()), room); reason != "" {
				return reason
			}
		}
	}
	return ""
}
