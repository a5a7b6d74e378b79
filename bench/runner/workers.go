package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/vicar/vicar/bench/measure"
	"github.com/vicar/vicar/runner"
)

// fanOut has a manager ask for n workers in one turn. Each makes a lookup, which returns only once all are in it.
func fanOut(folder, store string, n int) time.Duration {
	policy := strings.Replace(deskPolicy, "{calls: 20, turns: 20, tokens: 100000, bytes: 100000}",
		fmt.Sprintf("{children: %d, parallel: %[1]d, calls: %[1]d, tokens: 100000000}", n), 1)
	model := func(request *runner.Request, taken int) *runner.Response {
		switch {
		case request.Agent != "manager":
			return specialistMove(taken * lookups).response()
		case taken == 0:
			return &runner.Response{Calls: slices.Repeat(managerMove(0, "ask_specialist", "task").response().Calls, n)}
		}
		for _, result := range request.Messages[2 : 2+n] {
			if result.Text != finding {
				panic("a worker gave " + result.Text)
			}
		}
		return move{text: answer}.response()
	}
	var arrived sync.WaitGroup
	arrived.Add(n)
	run, done := open(folder, policy, store, model, func(_ context.Context, q query) (order, error) {
		arrived.Done()
		arrived.Wait()
		return order{ID: q.ID}, nil
	})
	defer done()
	began := time.Now()
	run()
	return time.Since(began)
}

// scaleWorkers gives each size a process of its own, whose peak memory is then all that it took.
func scaleWorkers(folder string) {
	fmt.Println("\nOne worker of many that are all open at once (median of 5 processes)")
	for _, journal := range []string{"in-memory journal", "SQLite"} {
		for _, n := range []int{250, 1000, 4000} {
			var times []float64
			var peak int64
			for round := range 5 {
				command := exec.Command(measure.Must(os.Executable()), "-workers", strconv.Itoa(n))
				if command.Stderr = os.Stderr; journal == "SQLite" {
					command.Args = append(command.Args, "-store", filepath.Join(folder, fmt.Sprint(n, "-", round, ".db")))
				}
				var nanos, bytes int64
				measure.Must(fmt.Sscan(string(measure.Must(command.Output())), &nanos, &bytes))
				times, peak = append(times, float64(nanos)), max(peak, bytes)
			}
			slices.Sort(times)
			measure.Row(fmt.Sprintf("%d workers, %s", n, journal), times[2]/float64(n), "%5.0f ms in all, %3d MB at the peak", times[2]/1e6, peak/1e6)
		}
	}
}

// peakBytes is this process's peak resident size, on Linux. Elsewhere it is what Go has taken from the system.
func peakBytes() (peak int64) {
	status, _ := os.ReadFile("/proc/self/status")
	if _, line, found := strings.Cut(string(status), "VmHWM:"); found {
		measure.Must(fmt.Sscan(line, &peak))
		return peak << 10
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.Sys)
}
