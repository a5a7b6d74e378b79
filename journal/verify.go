package journal

import "math"

// Totals counts what has been verified.
type Totals struct {
	Streams, Events int64
	// Erased counts the events, among Events, whose bodies are gone.
	Erased int64
}

// progressInterval is the number of events between two reports of progress.
const progressInterval = 1 << 14

// Verify checks a stream's chain and gives its head. The first event that was
// edited, removed or reordered gives a *BrokenError. A chain cannot show that its
// end was cut off: for that, compare the head with one that was saved earlier.
func Verify(reader Reader, stream string) (Head, error) {
	return (&verifier{reader: reader}).verify(stream)
}

// VerifyAll verifies every stream, and stops at the first that is broken. If
// progress is not nil, it is called now and then with the totals so far.
func VerifyAll(reader Reader, progress func(Totals)) (Totals, error) {
	v := verifier{reader: reader, progress: progress}
	for stream, err := range reader.Streams() {
		if err != nil {
			return v.totals, err
		}
		if _, err := v.verify(stream); err != nil {
			return v.totals, err
		}
		v.totals.Streams++
	}
	return v.totals, nil
}

type verifier struct {
	reader   Reader
	progress func(Totals)
	totals   Totals
}

func (v *verifier) verify(stream string) (head Head, _ error) {
	// Starting below 0 finds an event that was renumbered to hide it.
	for event, err := range v.reader.Events(stream, math.MinInt64) {
		if err == nil {
			head, err = v.follow(head, &event)
		}
		if err != nil {
			return Head{}, err
		}
	}
	return head, nil
}

// follow checks and counts the event after head, and gives the new head.
func (v *verifier) follow(head Head, event *Event) (Head, error) {
	if cause := event.flaw(head); cause != "" {
		return Head{}, &BrokenError{event.Stream, head.Seq + 1, cause}
	}
	v.count(event)
	return Head{event.Seq, event.Hash}, nil
}

func (v *verifier) count(event *Event) {
	v.totals.Events++
	if event.Erased() {
		v.totals.Erased++
	}
	if v.progress != nil && v.totals.Events%progressInterval == 0 {
		v.progress(v.totals)
	}
}

// flaw says why e is not the event that was sealed after previous, or gives "".
func (e *Event) flaw(previous Head) string {
	switch {
	case e.Seq > previous.Seq+1:
		return "it was removed or renumbered"
	case e.Seq <= previous.Seq:
		return "an event with a lower number stands in its place"
	case e.Hash != e.chainHash(previous.Hash):
		return "its header or hash was edited, or it was moved"
	case !e.Erased() && e.Digest != e.bodyDigest():
		return "its body or salt was edited"
	}
	return ""
}
