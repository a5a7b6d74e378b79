package memory

import (
	"context"
	"slices"

	"github.com/vicar/vicar/journal"
)

func (t *tx) Remove(removal journal.Removal, events []journal.Event, rows []journal.Row) error {
	if t.state == nil {
		return journal.ErrEnded
	}
	defer t.Rollback()
	// The work is done on a copy, so that a View sees all of it or none.
	draft := t.store.snapshot()
	if draft == nil {
		return journal.ErrClosed
	}
	draft.remove(removal)
	if err := t.write(draft, events, rows); err != nil {
		return err
	}
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	*t.state = *draft
	return nil
}

func (s *state) remove(removal journal.Removal) {
	removed := map[string]bool{}
	for _, name := range slices.Concat(removal.Erase, removal.Delete) {
		removed[name] = true
	}
	for _, name := range removal.Erase {
		erased := stream{name: name}
		for _, event := range s.stream(name).events {
			header := *event
			header.Body, header.Salt = nil, [16]byte{}
			erased.events = append(erased.events, &header)
		}
		if erased.events != nil {
			s.streams.ReplaceOrInsert(erased)
		}
	}
	for _, name := range removal.Delete {
		s.streams.Delete(stream{name: name})
	}
	s.rows.Clone().Ascend(func(row journal.Row) bool {
		if removed[row.Stream] {
			s.rows.Delete(row)
		}
		return true
	})
}

// Compact implements journal.Store. There are no files to clear.
func (s *Store) Compact(ctx context.Context) error {
	return s.View(ctx, func(journal.Reader) error { return nil })
}
