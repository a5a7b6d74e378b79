package limit

import (
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"github.com/vicar/vicar/internal/limit/shell"
	"github.com/vicar/vicar/internal/rawjson"
	"github.com/vicar/vicar/internal/tree"
)

type commands struct {
	listed      []listedCommand
	except, env []string
}

type listedCommand struct {
	entry *tree.Node
	words []shell.Word
}

func compileCommand(limit *tree.Node, _ Origin) (check, error) {
	var c commands
	var err error
	if c.listed, err = compileEach(limit.Get("command"), compileListedCommand); err != nil {
		return nil, err
	}
	if c.except, err = compileEach(limit.Get("except"), compileExceptedWord); err != nil {
		return nil, err
	}
	c.env, err = compileEach(limit.Get("env"), func(entry *tree.Node) (string, error) {
		if !syntax.ValidName(entry.Text) {
			return "", entry.Errorf("env takes the names of variables, and %q is not one", entry.Text)
		}
		return entry.Text, nil
	})
	return &c, err
}

func compileListedCommand(entry *tree.Node) (listedCommand, error) {
	line, err := shell.Parse(entry.Text)
	switch {
	case err != nil:
		return listedCommand{}, entry.Errorf("the command %q %v", entry.Text, err)
	case len(line.Sets) > 0:
		return listedCommand{}, entry.Errorf("the command %q sets a variable; list its name under env instead", entry.Text)
	case !line.Simple:
		return listedCommand{}, entry.Errorf("the command %q must be just the first words of one command", entry.Text)
	case slices.ContainsFunc(line.Commands[0], shell.Word.IsPattern):
		return listedCommand{}, entry.Errorf("the command %q has a pattern; list only its first words, since any others may follow", entry.Text)
	}
	return listedCommand{entry, line.Commands[0]}, nil
}

func compileExceptedWord(entry *tree.Node) (string, error) {
	word := strings.TrimSuffix(entry.Text, "=")
	if word == "" || strings.ContainsFunc(word, unicode.IsSpace) {
		return "", entry.Errorf("beside command, except takes single words such as --output, and %q is not one", entry.Text)
	}
	return word, nil
}

func (c *commands) refuse(v rawjson.Value, _ *Env) string {
	if v.Kind() != rawjson.String {
		return notString
	}
	line, err := shell.Parse(v.Text())
	if err != nil {
		return err.Error()
	}
	for _, name := range line.Sets {
		if !slices.Contains(c.env, name) {
			return "sets a variable that is not listed"
		}
	}
	for _, words := range line.Commands {
		if reason := c.refuseCommand(words); reason != "" {
			return reason
		}
	}
	return ""
}

func (c *commands) refuseCommand(words []shell.Word) string {
	if !slices.ContainsFunc(c.listed, func(listed listedCommand) bool {
		return len(words) >= len(listed.words) && slices.Equal(words[:len(listed.words)], listed.words)
	}) {
		return "has a command that is not listed"
	}
	for _, word := range words {
		switch {
		case !slices.ContainsFunc(c.except, word.MayBe):
		case word.IsPattern():
			return "has a pattern that could expand to an excepted word (start a file pattern with ./)"
		default:
			return "has an excepted word"
		}
	}
	return ""
}

func (c *commands) entries() []ListedCommand {
	entries := make([]ListedCommand, len(c.listed))
	for i, listed := range c.listed {
		entries[i] = ListedCommand{Except: c.except, Line: listed.entry.Line}
		for _, word := range listed.words {
			entries[i].Words = append(entries[i].Words, word.Text)
		}
	}
	return entries
}

func (c *commands) String() string {
	text := "a shell line, without substitutions, variables or redirections to files, whose commands each start with one of " +
		listingOf(c.listed, func(listed listedCommand) string { return listed.entry.Text })
	if len(c.except) > 0 {
		text += "; never with " + listing(c.except)
	}
	if len(c.env) > 0 {
		text += "; it may set " + listing(c.env)
	}
	return text
}
