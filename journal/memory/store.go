// Package memory keeps a journal in memory, for tests and for programs that need
// nothing to outlive them. It forgets nothing by itself.
package memory

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/google/btree"

	"github.com/vicar/vicar/journal"
)

// Store is a journal.Store in memory. A Tx locks the whole store against other
// writers, whichever streams it names.
type Store struct {
	// writing is full while a Tx is open.
	writing chan struct{}

	// mu is held to change or copy state, which is nil once the store is closed.
	mu    sync.Mutex
	state *state
}

var _ journal.Store = (*Store)(nil)

// state is a pair of copy-on-write trees, so a View's copy of it costs nothing.
type state struct {
	streams *btree.BTreeG[stream]
	rows    *btree.BTreeG[journal.Row]
}

// stream shares its events with older copies of itself, which see fewer of them.
type stream struct {
	name   string
	events []*journal.Event
}

// New gives an empty store.
func New() *Store {
	const degree = 16
	return &Store{writing: make(chan struct{}, 1), state: &state{
		streams: btree.NewG(degree, func(a, b stream) bool { return a.name < b.name }),
		rows:    btree.NewG(degree, rowBefore),
	}}
}

func rowBefore(a, b journal.Row) bool {
	switch {
	case a.Kind != b.Kind:
		return a.Kind < b.Kind
	case a.Stream != b.Stream:
		return a.Stream < b.Stream
	}
	return a.Key < b.Key
}

// Begin implements journal.Store. The context governs only the wait for the lock.
func (s *Store) Begin(ctx context.Context, _ []string, _ bool) (journal.Tx, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case s.writing <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state == nil {
		<-s.writing
		return nil, journal.ErrClosed
	}
	return &tx{reader: reader{context.Background(), s.state}, store: s}, nil
}

// View implements journal.Store. Reads fail once the context is done.
func (s *Store) View(ctx context.Context, read func(journal.Reader) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r := &reader{ctx, s.snapshot()}
	if r.state == nil {
		return journal.ErrClosed
	}
	defer func() { r.state = nil }()
	return read(r)
}

func (s *Store) snapshot() *state {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state == nil {
		return nil
	}
	return &state{s.state.streams.Clone(), s.state.rows.Clone()}
}

// Files implements journal.Store. There are none.
func (s *Store) Files() []string { return nil }

// Close implements journal.Store, and discards all that the store holds.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = nil
	return nil
}

type tx struct {
	reader
	store *Store
	// last is the stream whose head was last read, which is nearly always the one to grow.
	last stream
}

func (t *tx) Head(name string) (journal.Head, error) {
	if err := t.usable(); err != nil {
		return journal.Head{}, err
	}
	t.last = t.state.stream(name)
	return t.last.head(), nil
}

func (t *tx) Rollback() {
	if t.state != nil {
		t.state = nil
		<-t.store.writing
	}
}

func (t *tx) Commit(events []journal.Event, rows []journal.Row) error {
	if t.state == nil {
		return journal.ErrEnded
	}
	defer t.Rollback()
	return t.write(t.state, events, rows)
}

func (t *tx) write(to *state, events []journal.Event, rows []journal.Row) error {
	// Appending writes only past the end of a stream, where no reader looks.
	grown := make([]stream, 0, 4)
	for _, event := range events {
		at := slices.IndexFunc(grown, func(s stream) bool { return s.name == event.Stream })
		if at < 0 {
			if at = len(grown); to == t.state && t.last.name == event.Stream {
				grown = append(grown, t.last)
			} else {
				grown = append(grown, stream{event.Stream, to.stream(event.Stream).events})
			}
		}
		s := &grown[at]
		if err := event.Follows(s.head()); err != nil {
			return err
		}
		event.Body = bytes.Clone(event.Body)
		s.events = append(s.events, &event)
	}
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	for _, s := range grown {
		to.streams.ReplaceOrInsert(s)
	}
	for _, row := range rows {
		if row.Value = bytes.Clone(row.Value); row.Value == nil {
			to.rows.Delete(row)
		} else {
			to.rows.ReplaceOrInsert(row)
		}
	}
	return nil
}
