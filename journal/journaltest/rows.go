package journaltest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/vicar/vicar/journal"
)

func (s suite) rowsAreReplaced() {
	deletion := journal.Row{Kind: "kind", Stream: "a", Key: "key"}
	for _, step := range []struct {
		rows []journal.Row
		want []byte
	}{
		{[]journal.Row{deletion}, nil},
		{[]journal.Row{row("kind", "a", "key", "one")}, []byte("one")},
		{[]journal.Row{row("kind", "a", "key", "")}, []byte{}},
		{[]journal.Row{deletion, row("kind", "a", "key", "two"), row("kind", "a", "key", "three")}, []byte("three")},
		{[]journal.Row{row("kind", "a", "key", "four"), deletion}, nil},
	} {
		s.put(step.rows...)
		s.read(func(r journal.Reader) {
			equal(s, s.row(r, "kind", "a", "key"), step.want)
			equal(s, len(collect(s, r.RowsOfKind("kind"))) == 1, step.want != nil)
		})
	}
}

func (s suite) prefixScans() {
	var rows []journal.Row
	for _, key := range oddStrings {
		rows = append(rows, row("kind", "a", key, key), row("kind", "a\x00", key, "other stream"), row("kinds", "a", key, "other kind"))
	}
	s.put(rows...)
	s.read(func(r journal.Reader) {
		for _, prefix := range append([]string{"missing"}, oddStrings...) {
			var want []journal.Row
			for _, key := range slices.Sorted(slices.Values(oddStrings)) {
				if strings.HasPrefix(key, prefix) {
					want = append(want, row("kind", "a", key, key))
				}
			}
			equal(s, collect(s, r.Rows("kind", "a", prefix)), want)
		}
	})
}

func (s suite) rowsAgreeWithMap() {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(among int) string { return oddStrings[random.IntN(among)] }
	model := map[[3]string]string{}
	for round := range 30 {
		var rows []journal.Row
		for i := range 40 {
			r := row(pick(2), pick(5), pick(len(oddStrings)), fmt.Sprint(round, i))
			place := [3]string{r.Kind, r.Stream, r.Key}
			model[place] = string(r.Value)
			if random.IntN(3) == 0 {
				r.Value = nil
				delete(model, place)
			}
			rows = append(rows, r)
		}
		s.put(rows...)
		s.view(func(r journal.Reader) {
			got := map[[3]string]string{}
			for _, row := range append(collect(s, r.RowsOfKind(oddStrings[0])), collect(s, r.RowsOfKind(oddStrings[1]))...) {
				got[[3]string{row.Kind, row.Stream, row.Key}] = string(row.Value)
			}
			equal(s, got, model)
		})
	}
}
