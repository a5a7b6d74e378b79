package audit

import (
	"slices"
	"time"

	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/journal"
)

// Run is how a run began.
type Run struct {
	ID      string    `json:"id"`
	Started time.Time `json:"started"`
	Agent   string    `json:"agent"`
	Tenant  string    `json:"tenant"`
	Task    string    `json:"task"`
	// Refusal is set if the run was not allowed to start. Then it has no grant.
	Refusal *Refusal `json:"refusal,omitzero"`
}

// Runs gives up to limit of a tenant's runs, or of all if tenant is empty, newest first.
func Runs(reader journal.Reader, tenant string, limit int) (runs []*Run, err error) {
	var ids []string
	for stream, err := range reader.Streams() {
		if err != nil {
			return nil, err
		}
		if !authority.IsMemoryStream(stream) {
			ids = append(ids, stream)
		}
	}
	for _, id := range slices.Backward(ids) {
		run, err := Beginning(reader, id)
		if err != nil {
			return nil, err
		}
		// Ids sort by the second in which they were made, so the order within one is settled below.
		if len(runs) >= limit && runs[limit-1].Started.Sub(run.Started) > 2*time.Second {
			break
		}
		if tenant == "" || tenant == run.Tenant {
			runs = append(runs, run)
		}
	}
	slices.SortStableFunc(runs, func(a, b *Run) int { return b.Started.Compare(a.Started) })
	return runs[:min(limit, len(runs))], nil
}

// Beginning reads a run's first event.
func Beginning(reader journal.Reader, id string) (*Run, error) {
	run := &Run{ID: id}
	for record, err := range reader.Events(id, 0) {
		if err == nil {
			err = run.begin(&record)
		}
		return run, err
	}
	return nil, checkRun(reader, id)
}

func (r *Run) begin(record *journal.Event) error {
	event, err := readEvent(record)
	if err != nil {
		return err
	}
	r.Started = timeOf(event.Time)
	if event.Origin != nil && event.Terms != nil {
		r.Agent, r.Tenant, r.Task = event.Terms.Agent, event.Origin.Tenant, event.Origin.Objective
	}
	if event.Decision != authority.Allow {
		r.Refusal = refusalOf(event)
	}
	return nil
}
