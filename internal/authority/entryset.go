package authority

import (
	"cmp"
	"iter"
	"slices"
)

// EntrySet is a set of memory entries, by their numbers in one stream. It is
// sorted ranges that do not touch, so having read a whole topic takes little room.
type EntrySet [][2]int64

func newEntrySet(numbers ...int64) EntrySet {
	set := make(EntrySet, len(numbers))
	for i, n := range numbers {
		set[i] = [2]int64{n, n}
	}
	return set.merged()
}

func (s EntrySet) merged() (merged EntrySet) {
	slices.SortFunc(s, func(a, b [2]int64) int { return cmp.Compare(a[0], b[0]) })
	for _, span := range s {
		if last := len(merged) - 1; last >= 0 && span[0] <= merged[last][1]+1 {
			merged[last][1] = max(merged[last][1], span[1])
		} else {
			merged = append(merged, span)
		}
	}
	return merged
}

func (s EntrySet) union(other EntrySet) EntrySet {
	if s.covers(other) {
		return s
	}
	return slices.Concat(s, other).merged()
}

// extend adds a number above all that s has. It may change s in place.
func (s EntrySet) extend(n int64) EntrySet {
	if last := len(s) - 1; last >= 0 && s[last][1]+1 == n {
		s[last][1] = n
		return s
	}
	return append(s, [2]int64{n, n})
}

func (s EntrySet) minus(other EntrySet) (rest EntrySet) {
	for _, span := range s {
		for span[0] <= span[1] {
			hole, found := other.from(span[0])
			if !found || hole[0] > span[1] {
				rest = append(rest, span)
				break
			}
			if hole[0] > span[0] {
				rest = append(rest, [2]int64{span[0], hole[0] - 1})
			}
			span[0] = hole[1] + 1
		}
	}
	return rest
}

// from gives the first range that ends at or after n.
func (s EntrySet) from(n int64) ([2]int64, bool) {
	at, _ := slices.BinarySearchFunc(s, n, func(span [2]int64, n int64) int { return cmp.Compare(span[1], n) })
	if at == len(s) {
		return [2]int64{}, false
	}
	return s[at], true
}

func (s EntrySet) has(n int64) bool {
	span, found := s.from(n)
	return found && span[0] <= n
}

func (s EntrySet) covers(other EntrySet) bool {
	for _, wanted := range other {
		if span, found := s.from(wanted[0]); !found || span[0] > wanted[0] || span[1] < wanted[1] {
			return false
		}
	}
	return true
}

// Meets reports whether two sets share an entry.
func (s EntrySet) Meets(other EntrySet) bool {
	if len(other) > len(s) {
		s, other = other, s
	}
	for _, wanted := range other {
		if span, found := s.from(wanted[0]); found && span[0] <= wanted[1] {
			return true
		}
	}
	return false
}

// IDs yields the entries' ids, given their stream.
func (s EntrySet) IDs(stream string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, span := range s {
			for n := span[0]; n <= span[1]; n++ {
				if !yield(makeID(entryID, stream, n)) {
					return
				}
			}
		}
	}
}
