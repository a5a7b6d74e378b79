package main

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/vicar/vicar/bench/measure"
	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/internal/pgtest"
	"github.com/vicar/vicar/journal"
	"github.com/vicar/vicar/journal/postgres"
	"github.com/vicar/vicar/journal/sqlite"
)

const finishedRuns = 51_200

func startUp(server *pgtest.Server) {
	folder := measure.Must(os.MkdirTemp("", "vicar-bench"))
	defer os.RemoveAll(folder)
	fmt.Printf("\nOpen the store, and decide a call in a live run\n  %-36s %14s %14s\n", "finished runs:", "0", fmt.Sprint(finishedRuns))
	timeStarts("SQLite", func(name string) journal.Store { return measure.Must(sqlite.Open(ctx, name)) },
		filepath.Join(folder, "new.db"), filepath.Join(folder, "old.db"))
	timeStarts("Postgres", func(url string) journal.Store { return measure.Must(postgres.Open(ctx, url)) },
		measure.Must(server.NewURL()), measure.Must(server.NewURL()))
}

func timeStarts(title string, open func(string) journal.Store, fresh, old string) {
	names, tokens := [...]string{fresh, old}, [...]string{fill(open(fresh), 0), fill(open(old), finishedRuns)}
	var times [2][]time.Duration
	for range 21 {
		for i, name := range names {
			began := time.Now()
			r := newReplica(open(name))
			allowed(r.Call(ctx, tokens[i], pay))
			times[i] = append(times[i], time.Since(began).Round(10*time.Microsecond))
			r.close()
		}
	}
	fmt.Printf("  %-36s %14v %14v\n", title, quantile(times[0], 0.5), quantile(times[1], 0.5))
}

// fill finishes some runs, and gives the token of one more.
func fill(store journal.Store, runs int) string {
	r := newReplica(store)
	defer r.close()
	const writers = 256
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for range runs / writers {
				allowed(r.Finish(ctx, allowed(r.Start(ctx, start)).Token, new(authority.Report)))
			}
		})
	}
	group.Wait()
	return allowed(r.Start(ctx, start)).Token
}
