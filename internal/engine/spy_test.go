package engine_test

import (
	"context"
	"errors"
	"iter"

	"github.com/vicar/vicar/journal"
)

var errDisk = errors.New("the disk has failed")

// spy is a store that notes what is committed, and can fail one operation. It serves one caller at a time.
type spy struct {
	journal.Store
	// failIn counts operations down. The one that takes it to 0 fails.
	failIn int
	// failLate makes a failing commit take effect all the same.
	failLate bool

	// synced and unsynced count the commits that appended events.
	synced, unsynced int
	rows             []journal.Row
}

func (s *spy) fault() error {
	if s.failIn--; s.failIn == 0 {
		return errDisk
	}
	return nil
}

func (s *spy) Begin(ctx context.Context, streams []string, durable bool) (journal.Tx, error) {
	if err := s.fault(); err != nil {
		return nil, err
	}
	tx, err := s.Store.Begin(ctx, streams, durable)
	if err != nil {
		return nil, err
	}
	return &spyTx{tx, s, durable}, nil
}

// dropCheckpoints deletes every row but the policies, so that only the events are left.
func (s *spy) dropCheckpoints(t tester) {
	var gone []journal.Row
	for _, row := range s.rows {
		if row.Value = nil; row.Stream != "" {
			gone = append(gone, row)
		}
	}
	s.rows = nil
	got(0, got(s.Store.Begin(ctx, nil, false)).or(t).Commit(nil, gone)).or(t)
}

type spyTx struct {
	journal.Tx
	spy     *spy
	durable bool
}

func (t *spyTx) Head(stream string) (journal.Head, error) {
	if err := t.spy.fault(); err != nil {
		return journal.Head{}, err
	}
	return t.Tx.Head(stream)
}

func (t *spyTx) Row(kind, stream, key string) ([]byte, error) {
	if err := t.spy.fault(); err != nil {
		return nil, err
	}
	return t.Tx.Row(kind, stream, key)
}

func (t *spyTx) Rows(kind, stream, prefix string) iter.Seq2[journal.Row, error] {
	return faulty(t.spy, t.Tx.Rows(kind, stream, prefix))
}

func (t *spyTx) Events(stream string, after int64) iter.Seq2[journal.Event, error] {
	return faulty(t.spy, t.Tx.Events(stream, after))
}

// faulty may fail at any item, so a reader is left halfway.
func faulty[T any](s *spy, items iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for item, err := range items {
			if err = errors.Join(err, s.fault()); !yield(item, err) || err != nil {
				return
			}
		}
	}
}

func (t *spyTx) Commit(events []journal.Event, rows []journal.Row) error {
	fault := t.spy.fault()
	if fault != nil && !t.spy.failLate {
		t.Rollback()
		return fault
	}
	switch {
	case len(events) == 0:
	case t.durable:
		t.spy.synced++
	default:
		t.spy.unsynced++
	}
	t.spy.rows = append(t.spy.rows, rows...)
	return errors.Join(t.Tx.Commit(events, rows), fault)
}

// unsynced is a store that never waits for the disk, to keep long histories quick.
type unsynced struct{ journal.Store }

func (u unsynced) Begin(ctx context.Context, streams []string, _ bool) (journal.Tx, error) {
	return u.Store.Begin(ctx, streams, false)
}
