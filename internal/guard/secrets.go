package guard

import (
	"regexp"
	"sync"
)

var credential = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(AKIA[A-Z2-7]{16}|ghp_[A-Za-z0-9]{36})\b`)
})

func scanSecrets(_, text string) string {
	if credential().MatchString(text) {
		return "found a credential"
	}
	return ""
}
