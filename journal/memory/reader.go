package memory

import (
	"bytes"
	"context"
	"iter"
	"strings"

	"github.com/vicar/vicar/journal"
)

type reader struct {
	ctx context.Context
	// state is nil once the Tx or View has ended.
	state *state
}

func (s *state) stream(name string) stream {
	found, _ := s.streams.Get(stream{name: name})
	return found
}

func (s stream) head() journal.Head {
	if len(s.events) == 0 {
		return journal.Head{}
	}
	last := s.events[len(s.events)-1]
	return journal.Head{Seq: last.Seq, Hash: last.Hash}
}

func (r *reader) usable() error {
	if r.state == nil {
		return journal.ErrEnded
	}
	return r.ctx.Err()
}

func (r *reader) Head(stream string) (journal.Head, error) {
	if err := r.usable(); err != nil {
		return journal.Head{}, err
	}
	return r.state.stream(stream).head(), nil
}

func (r *reader) Row(kind, stream, key string) ([]byte, error) {
	if err := r.usable(); err != nil {
		return nil, err
	}
	row, _ := r.state.rows.Get(journal.Row{Kind: kind, Stream: stream, Key: key})
	return bytes.Clone(row.Value), nil
}

func (r *reader) Events(stream string, after int64) iter.Seq2[journal.Event, error] {
	return scan(r, func(yield func(journal.Event) bool) {
		events := r.state.stream(stream).events
		for i := max(after, 0); i < int64(len(events)); i++ {
			event := *events[i]
			if event.Body = bytes.Clone(event.Body); !yield(event) {
				return
			}
		}
	})
}

func (r *reader) Streams() iter.Seq2[string, error] {
	return scan(r, func(yield func(string) bool) {
		r.state.streams.Ascend(func(s stream) bool { return yield(s.name) })
	})
}

func (r *reader) Rows(kind, stream, prefix string) iter.Seq2[journal.Row, error] {
	return r.rows(journal.Row{Kind: kind, Stream: stream, Key: prefix}, func(row journal.Row) bool {
		return row.Kind == kind && row.Stream == stream && strings.HasPrefix(row.Key, prefix)
	})
}

func (r *reader) RowsOfKind(kind string) iter.Seq2[journal.Row, error] {
	return r.rows(journal.Row{Kind: kind}, func(row journal.Row) bool { return row.Kind == kind })
}

func (r *reader) AllRows() iter.Seq2[journal.Row, error] {
	return r.rows(journal.Row{}, func(journal.Row) bool { return true })
}

func (r *reader) rows(from journal.Row, while func(journal.Row) bool) iter.Seq2[journal.Row, error] {
	return scan(r, func(yield func(journal.Row) bool) {
		r.state.rows.AscendGreaterOrEqual(from, func(row journal.Row) bool {
			row.Value = bytes.Clone(row.Value)
			return while(row) && yield(row)
		})
	})
}

// scan yields items for as long as the reader is usable, and then says why it is not.
func scan[T any](r *reader, items iter.Seq[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		err := r.usable()
		if err == nil {
			for item := range items {
				if !yield(item, nil) {
					return
				}
				if err = r.usable(); err != nil {
					break
				}
			}
		}
		if err != nil {
			var none T
			yield(none, err)
		}
	}
}
