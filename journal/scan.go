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
	return EventsOf(reader, reader.Streams())
}

// EventsOf yields the events of some streams, one stream after the other.
func EventsOf(reader Reader, streams iter.Seq2[string, error]) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for stream, err := range streams {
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
