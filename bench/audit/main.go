// Command audit times the questions about a journal, on a SQLite store of 100,000 events and of a million.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"slices"
	"time"

	"github.com/vicar/vicar/bench/measure"
	"github.com/vicar/vicar/internal/policy"
	"github.com/vicar/vicar/journal/sqlite"
)

func main() {
	large := flag.Int("events", 1_000_000, "the size of the larger store")
	flag.Parse()
	dir := measure.Must(os.MkdirTemp("", "vicar-bench-"))
	defer os.RemoveAll(dir)
	store := measure.Must(sqlite.Open(context.Background(), filepath.Join(dir, "vicar.db")))
	defer store.Close()
	b := &bench{store: store, policy: measure.Must(policy.Parse(filepath.Join(dir, "vicar.yaml"), []byte(source)))}

	runs := *large / eventsPerRun
	fill(store, b.policy, 0, runs/10)
	var small []sample
	for _, q := range b.questions() {
		small = append(small, take(q.ask))
	}
	fill(store, b.policy, runs/10, runs)
	events := runs * eventsPerRun
	fmt.Printf("%-28s %12d %12d %7s %12s %18s\n", "events", runs/10*eventsPerRun, events, "ratio", "events/s", "live heap, MB")
	for i, q := range b.questions() {
		s, rate := take(q.ask), ""
		if q.scans {
			rate = fmt.Sprintf("%.0f", float64(events)/s.time.Seconds())
		}
		fmt.Printf("%-28s %12v %12v %6.1fx %12s %8.1f → %7.1f\n", q.name, small[i].rounded(), s.rounded(), float64(s.time)/float64(small[i].time), rate, small[i].heap, s.heap)
	}
	b.once()
}

// sample is the median time of some work, and the most that was live meanwhile.
type sample struct {
	time time.Duration
	heap float64
}

func (s sample) rounded() time.Duration { return s.time.Round(10 * time.Microsecond) }

func take(work func()) (s sample) {
	runtime.GC()
	done, peak := make(chan struct{}), make(chan float64)
	go watchHeap(done, peak)
	var times []time.Duration
	for begun := time.Now(); len(times) == 0 || time.Since(begun) < 300*time.Millisecond; {
		start := time.Now()
		work()
		times = append(times, time.Since(start))
	}
	close(done)
	slices.Sort(times)
	return sample{times[len(times)/2], <-peak}
}

func watchHeap(done <-chan struct{}, peak chan<- float64) {
	live, most := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, uint64(0)
	for ticks := time.Tick(20 * time.Millisecond); ; {
		metrics.Read(live)
		most = max(most, live[0].Value.Uint64())
		select {
		case <-ticks:
		case <-done:
			peak <- float64(most) / 1e6
			return
		}
	}
}
