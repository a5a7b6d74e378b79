package postgres

import (
	"bytes"
	"iter"
	"math"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/vicar/vicar/journal"
)

// ahead is what came with a stream's lock. Nobody else can change it while the lock is held.
type ahead struct {
	head journal.Head
	// tail has the stream's last events, if it has any that the caller lacks. Large ones are left out.
	tail []journal.Event
	// row is that of the plan's kind, if hasRow is set.
	row    []byte
	hasRow bool
}

// unbounded is a sequence number above all others.
const unbounded = math.MaxInt64

const (
	selectHeads = `SELECT want.stream, head.seq, head.hash, head.seq > want.known,
		CASE WHEN head.seq > want.known THEN (
			SELECT value FROM vicar_state WHERE kind = $3 AND stream = want.stream AND substr(key, 1, 512) = '') END
	FROM unnest($1::bytea[], $2::bigint[]) AS want (stream, known),
		LATERAL (SELECT seq, hash FROM vicar_events WHERE stream = want.stream ORDER BY seq DESC LIMIT 1) AS head`

	selectTails = `SELECT tail.* FROM unnest($1::bytea[], $2::bigint[]) AS want (stream, known),
		LATERAL (SELECT ` + eventColumns + ` FROM vicar_events WHERE stream = want.stream AND seq > want.known
			ORDER BY seq DESC LIMIT 128) AS tail
	WHERE coalesce(length(tail.body), 0) <= 8192`
)

func (t *tx) queueAhead(batch *pgx.Batch, plan journal.Plan) {
	t.kind, t.ahead = plan.Kind, make(map[string]*ahead, len(plan.Known))
	streams, known := make([][]byte, 0, len(plan.Known)), make([]int64, 0, len(plan.Known))
	for stream, seq := range plan.Known {
		streams, known, t.ahead[stream] = append(streams, bytea(stream)), append(known, seq), new(ahead)
	}
	batch.Queue(selectHeads, streams, known, bytea(plan.Kind)).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			columns := rows.RawValues()
			a := t.ahead[string(columns[0])]
			a.head, a.hasRow, a.row = readHead(columns[1:]), columns[3][0] != 0, bytes.Clone(columns[4])
		}
		return rows.Err()
	})
	if !slices.ContainsFunc(known, func(seq int64) bool { return seq != unbounded }) {
		return
	}
	batch.Queue(selectTails, streams, known).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			// A malformed event leaves a gap, and is reported when it is read again.
			if event, err := readEvent(rows.RawValues()); err == nil {
				a := t.ahead[event.Stream]
				a.tail = append(a.tail, event)
			}
		}
		return rows.Err()
	})
}

func (t *tx) Head(stream string) (journal.Head, error) {
	if a := t.ahead[stream]; a != nil && t.conn != nil {
		return a.head, nil
	}
	return t.reader.Head(stream)
}

func (t *tx) Row(kind, stream, key string) ([]byte, error) {
	if a := t.ahead[stream]; a != nil && a.hasRow && kind == t.kind && key == "" && t.conn != nil {
		return bytes.Clone(a.row), nil
	}
	return t.reader.Row(kind, stream, key)
}

func (t *tx) Events(stream string, after int64) iter.Seq2[journal.Event, error] {
	return func(yield func(journal.Event, error) bool) {
		if tail := t.takeTail(stream, after); len(tail) > 0 {
			t.yieldAll(tail, yield)
		} else {
			t.reader.Events(stream, after)(yield)
		}
	}
}

// takeTail gives the events after a number if they all came ahead, and only once, since they are the caller's to keep.
func (t *tx) takeTail(stream string, after int64) []journal.Event {
	a := t.ahead[stream]
	if a == nil || t.conn == nil {
		return nil
	}
	tail := slices.DeleteFunc(a.tail, func(e journal.Event) bool { return e.Seq <= after })
	if a.tail = nil; int64(len(tail)) != a.head.Seq-after {
		return nil
	}
	slices.SortFunc(tail, func(a, b journal.Event) int { return int(a.Seq - b.Seq) })
	return tail
}

func (t *tx) yieldAll(events []journal.Event, yield func(journal.Event, error) bool) {
	for _, event := range events {
		if !yield(event, nil) {
			return
		}
		if err := t.usable(); err != nil {
			yield(journal.Event{}, err)
			return
		}
	}
}
