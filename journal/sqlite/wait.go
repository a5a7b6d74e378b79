package sqlite

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	lib "modernc.org/sqlite/lib"
)

// wait is one bounded wait for a lock. It stands in for SQLite's busy handler,
// which ignores contexts and sleeps for so long that a busy writer always wins.
type wait struct {
	ctx      context.Context
	start    time.Time
	patience time.Duration
}

const (
	shortestPause = 20 * time.Microsecond
	longestPause  = 2 * time.Millisecond
	// A process that is stopped in the turnstile holds up others for this long.
	turnstilePatience = 250 * time.Millisecond
)

func (s *Store) wait(ctx context.Context) wait {
	return wait{ctx, time.Now(), s.patience}
}

func (w wait) timeout() error {
	return fmt.Errorf("another writer has kept it locked for %v", w.patience)
}

// enter takes the one place in a channel.
func (w wait) enter(place chan<- struct{}) error {
	select {
	case place <- struct{}{}:
		return nil
	default:
	}
	select {
	case place <- struct{}{}:
		return nil
	case <-w.ctx.Done():
		return w.ctx.Err()
	case <-time.After(w.patience):
		return w.timeout()
	}
}

// retry calls attempt until it does not find the database busy.
func (w wait) retry(attempt func() error) error {
	for pause := shortestPause; w.ctx.Err() == nil; pause = min(pause+pause/4, longestPause) {
		if err := attempt(); !hasCode(err, lib.SQLITE_BUSY) {
			return err
		}
		if time.Since(w.start) > w.patience {
			return w.timeout()
		}
		sleep(pause/2 + rand.N(pause))
	}
	return w.ctx.Err()
}

// takeTurn makes waiting fair between processes. A writer holds the turnstile
// while it waits for SQLite's lock, so the one that has that lock cannot take it
// again first. Only fairness depends on this: SQLite's lock keeps writers apart.
func (w wait) takeTurn(turnstile *os.File) (taken bool) {
	for start := time.Now(); w.ctx.Err() == nil && time.Since(start) < turnstilePatience; {
		if tryLock(turnstile) {
			return true
		}
		sleep(rand.N(longestPause))
	}
	return false
}
