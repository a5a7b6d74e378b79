package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vicar/vicar/bench/measure"
	"github.com/vicar/vicar/internal/pgtest"
)

const (
	replicas  = 3
	clients   = 64
	rounds    = 5
	roundTime = time.Second
)

// contender makes two durable decisions in a random run: a call that spends, and its result.
type contender struct {
	name  string
	pair  func(client int)
	close func()

	rates     []float64
	latencies []time.Duration
	used      cpu
}

// compare has the contenders take turns, so that a noisy moment hits them all alike. The first round only warms them up.
func compare(server *pgtest.Server, title string, runs int) {
	url := func() string { return measure.Must(server.NewURL()) }
	last := url()
	all := []*contender{
		unbatched(url(), runs),
		bare(url(), runs, 8),
		bare(url(), runs, clients),
		vicar("vicar, each run on one replica", url(), runs, func(run int) int { return run % replicas }),
		vicar("vicar, each decision on any replica", last, runs, func(int) int { return rand.N(replicas) }),
		overHTTP(url(), runs),
	}
	for round := range 1 + rounds {
		for _, c := range all {
			before := readCPU(server.PID())
			c.play()
			after := readCPU(server.PID())
			if c.used = (cpu{c.used.own + after.own - before.own, c.used.postgres + after.postgres - before.postgres}); round == 0 {
				c.rates, c.latencies, c.used = nil, nil, cpu{}
			}
		}
	}
	fmt.Printf("\nDurable decisions %s\n  %-36s %10s %8s %8s %8s %8s %10s %14s\n",
		title, "", "a second", "÷ plain", "÷ bare", "median", "99th", "CPU: Go", "CPU: Postgres")
	plainRate, bareRate := quantile(all[0].rates, 0.5), max(quantile(all[1].rates, 0.5), quantile(all[2].rates, 0.5))
	for _, c := range all {
		rate, decisions := quantile(c.rates, 0.5), time.Duration(2*len(c.latencies))
		fmt.Printf("  %-36s %10.0f %8.1f %8.1f %8v %8v %10v %14v\n", c.name, rate, rate/plainRate, rate/bareRate,
			quantile(c.latencies, 0.5).Round(100*time.Microsecond), quantile(c.latencies, 0.99).Round(100*time.Microsecond),
			(c.used.own / decisions).Round(time.Microsecond), (c.used.postgres / decisions).Round(time.Microsecond))
		c.close()
	}
	fmt.Printf("  A decision of vicar's takes %d bytes of Postgres's disk.\n", bytesPerEvent(last))
}

func bytesPerEvent(url string) (size int) {
	conn := measure.Must(pgx.Connect(ctx, url))
	defer conn.Close(ctx)
	check(conn.QueryRow(ctx, `SELECT (pg_total_relation_size('vicar_events') + pg_total_relation_size('vicar_state')) / count(*) FROM vicar_events`).Scan(&size))
	return size
}

func (c *contender) play() {
	var group sync.WaitGroup
	var mu sync.Mutex
	start, before := time.Now(), len(c.latencies)
	for client := range clients {
		group.Go(func() {
			for began := time.Now(); began.Sub(start) < roundTime; began = time.Now() {
				c.pair(client)
				mu.Lock()
				c.latencies = append(c.latencies, time.Since(began)/2)
				mu.Unlock()
			}
		})
	}
	group.Wait()
	c.rates = append(c.rates, 2*float64(len(c.latencies)-before)/time.Since(start).Seconds())
}

func quantile[T float64 | time.Duration](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)))]
}
