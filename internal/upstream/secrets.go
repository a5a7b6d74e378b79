package upstream

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/vicar/vicar/internal/mcpwire"
	"github.com/vicar/vicar/internal/rawjson"
)

const (
	hidden = "[credential]"
	// A shorter value is a switch or a number. It keeps no secret, and hiding it would garble results.
	minSecret = 6
	// minUnnamedSecret is minSecret for a variable whose name does not say what it is.
	minUnnamedSecret = 8
)

// credentialsIn gives the parts of a secret setting that must not be seen. A path only says where a secret is.
func credentialsIn(value string) []string {
	if first, _, _ := strings.Cut(value, string(os.PathListSeparator)); filepath.IsAbs(first) {
		if _, err := os.Stat(first); err == nil {
			return nil
		}
	}
	scheme, credential, _ := strings.Cut(value, " ")
	switch strings.ToLower(scheme) {
	case "basic":
		pair, _ := base64.StdEncoding.DecodeString(credential)
		_, password, _ := strings.Cut(string(pair), ":")
		return []string{credential, password}
	case "bearer", "token":
		return []string{strings.TrimSpace(credential)}
	}
	return []string{strings.TrimSpace(value)}
}

// secrets hides credentials in whatever a server says.
type secrets struct {
	// spellings has the longest first, so that one which holds another is hidden whole.
	spellings atomic.Pointer[[]string]
}

// set replaces the secrets. Each is looked for as servers tend to echo it: plain, escaped or encoded.
func (s *secrets) set(values ...string) {
	var spellings []string
	for _, value := range values {
		if len(value) >= minSecret {
			quoted := rawjson.Quote(value).Raw()
			spellings = append(spellings, value, quoted[1:len(quoted)-1], url.QueryEscape(value),
				base64.RawStdEncoding.EncodeToString([]byte(value)))
		}
	}
	slices.SortFunc(spellings, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	s.spellings.Store(new(slices.Compact(spellings)))
}

func (s *secrets) hideIn(text string) string {
	for _, spelling := range *s.spellings.Load() {
		text = strings.ReplaceAll(text, spelling, hidden)
	}
	return text
}

// parse reads a server's message, with the secrets hidden in its strings, keys and numbers.
func (s *secrets) parse(data []byte) (mcpwire.Message, error) {
	whole, err := mcpwire.ParseValue(data)
	if err == nil && s.within(whole) {
		whole, err = mcpwire.ParseValue(s.appendHidden(nil, whole))
	}
	if err != nil {
		return mcpwire.Message{}, err
	}
	return mcpwire.MessageOf(whole)
}

func (s *secrets) within(v rawjson.Value) bool {
	spellings := *s.spellings.Load()
	holds := func(text string) bool {
		return slices.ContainsFunc(spellings, func(spelling string) bool { return strings.Contains(text, spelling) })
	}
	if len(spellings) == 0 || !strings.Contains(v.Raw(), `\`) {
		return holds(v.Raw())
	}
	for part := range v.All() {
		if holds(part.Key()) || (part.Kind() < rawjson.List && holds(part.Text())) {
			return true
		}
	}
	return false
}

func (s *secrets) appendHidden(dst []byte, v rawjson.Value) []byte {
	raw := v.Raw()
	if v.Kind() < rawjson.List {
		if text := v.Text(); s.hideIn(text) != text {
			return rawjson.AppendQuote(dst, s.hideIn(text))
		}
		return append(dst, raw...)
	}
	dst = append(dst, raw[0])
	first := len(dst)
	for item := range v.Items() {
		if len(dst) > first {
			dst = append(dst, ',')
		}
		if item.IsMember() {
			dst = append(rawjson.AppendQuote(dst, s.hideIn(item.Key())), ':')
		}
		dst = s.appendHidden(dst, item)
	}
	return append(dst, raw[len(raw)-1])
}
