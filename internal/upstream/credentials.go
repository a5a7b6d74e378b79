package upstream

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/vicar/vicar/internal/guard"
	"github.com/vicar/vicar/internal/policy"
)

// isCredential reports whether a variable holds one. Hiding a region or a project's name would garble results.
func isCredential(name, value string) bool {
	switch {
	case policy.NamesCredential(name), guard.HoldsSecret(value):
		return true
	case slices.Contains(inherited, name), namesIdentifier().MatchString(name):
		return false
	}
	return policy.NamesCredential(value) || looksRandom(value)
}

var namesIdentifier = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(^|_)(account|branch|bucket|email|host|id|model|name|org|owner|project|repo|tenant|user|username|version)$`)
})

// looksRandom reports whether a text has a part that is neither a word nor a short number or label.
func looksRandom(text string) bool {
	parts := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return strings.ContainsAny(text, "!#$%^*") || slices.ContainsFunc(parts, func(part string) bool {
		switch {
		case !strings.ContainsFunc(part, unicode.IsDigit):
			return len(part) >= 20
		case !strings.ContainsFunc(part, unicode.IsLetter):
			return len(part) >= 10
		}
		return len(part) >= minSecret
	})
}

// credentialsIn gives the parts of a secret setting that must not be seen. A path only says where a secret is.
func credentialsIn(value string) []string {
	if first, _, _ := strings.Cut(value, string(os.PathListSeparator)); filepath.IsAbs(first) {
		if _, err := os.Stat(first); err == nil {
			return nil
		}
	}
	words := strings.Fields(value)
	if len(words) > 1 && strings.HasSuffix(words[0], ":") {
		// It is a whole header.
		words = words[1:]
	}
	if len(words) != 2 || strings.ContainsFunc(words[0], func(r rune) bool { return !unicode.IsLetter(r) && r != '-' }) {
		// A cookie or a connection string may be echoed in part.
		parts := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" ;=", r) })
		return append(slices.DeleteFunc(parts, func(part string) bool { return !looksRandom(part) }), strings.TrimSpace(value))
	}
	credential := words[1]
	switch strings.ToLower(words[0]) {
	case "basic":
		pair, _ := base64.StdEncoding.DecodeString(credential)
		_, password, _ := strings.Cut(string(pair), ":")
		return []string{credential, password}
	case "bearer", "token":
		return []string{credential}
	}
	return []string{credential, strings.TrimSpace(value)}
}
