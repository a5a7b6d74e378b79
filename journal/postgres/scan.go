package postgres

import "iter"

// A scan reads whole pages, so that its caller may use the connection between items.
const (
	firstPage   = 128
	longestPage = 4096
	// pageBytes is where a page is cut short, since one event may be many megabytes.
	pageBytes = 8 << 20
)

// scan yields a query's rows, and then its failure if it has one. The first page has the
// parameters in start, and each later one those that after gives for the last item so far.
func scan[T any](r *reader, sql string, read func([][]byte) (T, error), start []any, after func(T) []any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		for from, limit := start, firstPage; ; {
			page, cut, err := readPage(r, sql, read, append([]any{limit}, from...))
			for _, item := range page {
				if !yield(item, nil) {
					return
				}
				if err := r.usable(); err != nil {
					yield(none, err)
					return
				}
			}
			if err != nil {
				yield(none, err)
			}
			if err != nil || !cut && len(page) < limit {
				return
			}
			if from, limit = after(page[len(page)-1]), min(2*limit, longestPage); cut {
				limit = len(page)
			}
		}
	}
}

// readPage gives the items that came before any failure.
func readPage[T any](r *reader, sql string, read func([][]byte) (T, error), args []any) (page []T, cut bool, flaw error) {
	size := 0
	err := r.query(func(columns [][]byte) {
		if cut = size >= pageBytes; cut || flaw != nil {
			return
		}
		var item T
		if item, flaw = read(columns); flaw == nil {
			page = append(page, item)
		}
		for _, column := range columns {
			size += len(column)
		}
	}, sql, args...)
	if err != nil {
		return nil, false, err
	}
	return page, cut, flaw
}
