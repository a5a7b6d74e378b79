package telemetry

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

var bounds = [...]float64{.001, .005, .025, .1, .25, .5, 1, 2.5, 5, 10, 30, 120, 600, math.Inf(1)}

type labels [5]string

// family is one Prometheus metric, with a series for each set of labels.
type family struct {
	name, help, kind string
	labels           []string
	series           map[labels]*series
}

type series struct {
	sum float64
	// counts has the values that fell at or below each bound, and above the one before.
	counts [len(bounds)]uint64
}

func counter(name, help string, names ...string) *family {
	return &family{name, help, "counter", names, map[labels]*series{}}
}

func histogram(name, help string, names ...string) *family {
	return &family{name, help, "histogram", names, map[labels]*series{}}
}

func (f *family) add(key labels, value float64) {
	s := f.series[key]
	if s == nil {
		// A label may be a slice of a whole request, which must not be kept alive.
		for i := range key {
			key[i] = strings.Clone(key[i])
		}
		s = new(series)
		f.series[key] = s
	}
	if s.sum += value; f.kind == "histogram" {
		at, _ := slices.BinarySearch(bounds[:], value)
		s.counts[at]++
	}
}

func (f *family) clone() *family {
	twin := *f
	twin.series = make(map[labels]*series, len(f.series))
	for key, s := range f.series {
		twin.series[key] = new(*s)
	}
	return &twin
}

func (f *family) write(out *bytes.Buffer) {
	fmt.Fprintf(out, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", f.name, f.help, f.kind)
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for _, key := range slices.SortedFunc(maps.Keys(f.series), func(a, b labels) int { return slices.Compare(a[:], b[:]) }) {
		pairs := make([]string, len(f.labels))
		for i, name := range f.labels {
			pairs[i] = name + `="` + escape.Replace(key[i]) + `"`
		}
		s, set := f.series[key], strings.Join(pairs, ",")
		if f.kind != "histogram" {
			fmt.Fprintf(out, "%s{%s} %g\n", f.name, set, s.sum)
			continue
		}
		var count uint64
		for i, bound := range bounds {
			count += s.counts[i]
			fmt.Fprintf(out, "%s_bucket{%s,le=\"%g\"} %d\n", f.name, set, bound, count)
		}
		fmt.Fprintf(out, "%s_sum{%s} %g\n%[1]s_count{%[2]s} %[4]d\n", f.name, set, s.sum, count)
	}
}
