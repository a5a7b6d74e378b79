package journal

import "iter"

// AllEvents yields every event of every stream, each stream's in order. Streams
// may be interleaved: a store that can read them faster that way does so, with
// an AllEvents method on its Reader.
func AllEvents(reader Reader) iter.Seq2[Event, error] {
	if fast, ok := reader.(interface {
		AllEvents() iter.Seq2[Event, error]
	}); ok {
		return fast.AllEvents()
	}
	return func(yield func(Event, error) bool) {
		for stream, err := range reader.Streams() {
			if err != nil {
				yield(Event{}, err)
				return
			}
			for event, err := range reader.Events(stream, 0) {
				if !yield(event, err) || err != nil {
					return
				}
			}
		}
	}
}
