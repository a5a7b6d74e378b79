package limit

import (
	"slices"
	"strings"
	"unicode"

	"github.com/vicar/vicar/internal/limit/shell"
	"github.com/vicar/vicar/internal/rawjson"
)

// terms are what a limit, or a group of commands in it, asks of a command besides its first words.
type terms struct {
	// outer is nil for the limit's own.
	outer   *terms
	except  []string
	matches *matches
	under   *under
	never   *closed
}

func (t *terms) holdsPaths() bool { return t.under != nil || t.never != nil }

func (t *terms) refuseWords(words []shell.Word) string {
	for ; t != nil; t = t.outer {
		for _, word := range words {
			switch {
			case !t.excepts(word):
			case word.IsPattern():
				return "has a pattern that could expand to an excepted word"
			default:
				return "has an excepted word"
			}
		}
		if t.matches != nil && t.matches.refuse(rawjson.Quote(joined(words)), nil) != "" {
			return "has a command in a form that is not listed"
		}
	}
	return ""
}

// excepts knows the spellings of an option only in a group, where it is clear whose option it is.
func (t *terms) excepts(word shell.Word) bool {
	if t.outer == nil {
		return slices.ContainsFunc(t.except, word.MayBe)
	}
	return slices.ContainsFunc(t.except, word.MaySpell)
}

// joined gives a command with one space between its words, quoted so that no two commands look alike.
func joined(words []shell.Word) string {
	texts := make([]string, len(words))
	for i, word := range words {
		if texts[i] = word.Text; word.Text == "" || strings.Contains(word.Text, "'") || strings.ContainsFunc(word.Text, unicode.IsSpace) {
			texts[i] = "'" + strings.ReplaceAll(word.Text, "'", `'\''`) + "'"
		}
	}
	return strings.Join(texts, " ")
}

func (t *terms) refusePaths(command shell.Command, paths *pathFinder) string {
	for ; t != nil; t = t.outer {
		if !t.holdsPaths() {
			continue
		}
		for named := range paths.namedBy(command) {
			if reason := t.refusePath(named, paths.env); reason != "" {
				return reason
			}
		}
	}
	return ""
}

func (t *terms) refusePath(named namedPath, env *Env) string {
	switch {
	case t.never != nil && t.never.covers(named, env):
		return namesClosed
	case named.unknown != "":
		return named.unknown
	case t.under == nil || named.inText:
		return ""
	}
	reason := t.under.refuseOnDisk(named.path, env, named.entered)
	switch {
	case reason == "":
		return ""
	case named.entered:
		return "works in a folder that " + reason
	}
	return "names a path that " + reason
}

func (t *terms) namesClosed(command shell.Command, paths *pathFinder) bool {
	if t.never == nil {
		return false
	}
	for named := range paths.namedBy(command) {
		if t.never.covers(named, paths.env) {
			return true
		}
	}
	return false
}
