package replay

import (
	"cmp"
	"iter"
	"slices"

	"github.com/vicar/vicar/internal/audit"
)

// Report sums up a replay.
type Report struct {
	Runs int64 `json:"runs"`
	// Erased counts the runs that could not be replayed, since their text is gone.
	Erased int64 `json:"erased"`
	// Decisions is the sum of the next four.
	Decisions int64 `json:"decisions"`
	Same      int64 `json:"same"`
	Changed   int64 `json:"changed"`
	Untold    int64 `json:"untold"`
	Moot      int64 `json:"moot"`
	// Changes and Doubts sort the changed and the untold into kinds, most frequent first.
	Changes []*Kind `json:"changes"`
	Doubts  []*Kind `json:"doubts"`

	kinds map[[8]string]*Kind
}

// Kind is decisions that differ only in their targets and their runs.
type Kind struct {
	Count    int64       `json:"count"`
	Examples []*Decision `json:"examples"`
}

// Models choose some names, so past maxKinds those no longer tell kinds apart.
const maxKinds = 10_000

// Report replays some runs, and keeps up to so many examples of each kind of difference.
func (r *Replayer) Report(runs iter.Seq2[*audit.Run, error], examples int, progress func()) (*Report, error) {
	report := &Report{kinds: map[[8]string]*Kind{}}
	for run, err := range runs {
		if err == nil && run.Erased {
			report.Erased++
		} else if err == nil {
			report.Runs++
			err = r.Run(run.ID, func(d *Decision) {
				report.add(d, examples)
				progress()
			})
		}
		if err != nil {
			return nil, err
		}
	}
	for _, kinds := range [...][]*Kind{report.Changes, report.Doubts} {
		slices.SortStableFunc(kinds, func(a, b *Kind) int { return cmp.Compare(b.Count, a.Count) })
	}
	return report, nil
}

func (r *Report) add(d *Decision, examples int) {
	switch r.Decisions++; {
	case d.Moot:
		r.Moot++
	case d.Untold != "":
		r.Untold++
		r.file(&r.Doubts, d, examples)
	case d.Changed():
		r.Changed++
		r.file(&r.Changes, d, examples)
	default:
		r.Same++
	}
}

func (r *Report) file(list *[]*Kind, d *Decision, examples int) {
	key := [...]string{d.Agent, d.Subject, d.Type, string(d.Was.Code), string(d.Now.Decision), string(d.Now.Code), d.Message, d.Untold}
	if r.kinds[key] == nil && len(r.kinds) >= maxKinds {
		key[0], key[1], key[6] = "", "", ""
	}
	kind := r.kinds[key]
	if kind == nil {
		kind = new(Kind)
		r.kinds[key], *list = kind, append(*list, kind)
	}
	if kind.Count++; len(kind.Examples) < examples {
		d.Event, d.Standing = nil, nil
		kind.Examples = append(kind.Examples, d)
	}
}
