package guard

import (
	"strings"
	"sync"
)

// A format is one kind of credential.
type format struct {
	what string
	// anchors are strings of two bytes or more, one of which every such credential holds.
	anchors []string
	// holds is asked about the text on either side of each anchor that is found.
	holds func(before, anchor, after string) bool
}

// anchorIndex finds the anchors of all formats in one pass, by a hash of each three bytes.
type anchorIndex struct {
	// bucketOf gives a place in buckets, where 0 stands for none.
	bucketOf [1 << 16]uint8
	buckets  [][]anchored
	named    []namedFormat
}

type anchored struct {
	anchor string
	format *format
}

func hash3(window uint32) uint16 { return uint16((window << 8) * 0x9E3779B1 >> 16) }

var secretIndex = sync.OnceValue(func() *anchorIndex {
	index := &anchorIndex{buckets: make([][]anchored, 1), named: namedFormats()}
	formats := tokenFormats()
	for _, named := range index.named {
		formats = append(formats, named.inText())
	}
	for i := range formats {
		for _, anchor := range formats[i].anchors {
			index.add(anchored{anchor, &formats[i]})
		}
	}
	return index
})

func (x *anchorIndex) add(a anchored) {
	thirds := alnumChars
	if len(a.anchor) > 2 {
		thirds = a.anchor[2:3]
	}
	for _, third := range []byte(thirds) {
		bucket := &x.bucketOf[hash3(uint32(a.anchor[0])<<16|uint32(a.anchor[1])<<8|uint32(third))]
		if *bucket == 0 {
			*bucket = uint8(len(x.buckets))
			x.buckets = append(x.buckets, nil)
		}
		x.buckets[*bucket] = append(x.buckets[*bucket], a)
	}
}

// find names the kind of the first credential in text, or gives "".
func (x *anchorIndex) find(text string) string {
	var window uint32
	for i := range len(text) {
		window = window<<8 | uint32(text[i])
		if bucket := x.bucketOf[hash3(window)]; bucket != 0 && i >= 2 {
			if what := confirm(x.buckets[bucket], text, i-2); what != "" {
				return what
			}
		}
	}
	return ""
}

func confirm(candidates []anchored, text string, at int) string {
	for _, c := range candidates {
		if after, found := strings.CutPrefix(text[at:], c.anchor); found && c.format.holds(text[:at], c.anchor, after) {
			return c.format.what
		}
	}
	return ""
}

func scanSecrets(key, text string) string {
	index := secretIndex()
	what := index.find(text)
	for i := 0; what == "" && key != "" && i < len(index.named); i++ {
		if named := &index.named[i]; named.value.starts(text) && named.isName(key) {
			what = named.what
		}
	}
	if what == "" {
		return ""
	}
	return "found what looks like " + what
}
