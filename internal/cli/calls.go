package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/internal/engine"
	"github.com/vicar/vicar/internal/rawjson"
	"github.com/vicar/vicar/journal"
)

// listedCall is a call that was allowed.
type listedCall struct {
	ID      string            `json:"id"`
	Run     string            `json:"run"`
	Grant   string            `json:"grant"`
	Time    time.Time         `json:"time"`
	Tool    string            `json:"tool"`
	Effect  string            `json:"effect"`
	Targets rawjson.Value     `json:"targets,omitzero"`
	Outcome authority.Outcome `json:"outcome"`

	seq int64
}

func callsCommand() *cobra.Command {
	command := &cobra.Command{Use: "calls", Short: "List the calls that were allowed, and how they went", Args: takes(0, 0)}
	run := command.Flags().String("run", "", "list this run's (default: the last run's, or with --unknown every run's)")
	unknown := command.Flags().Bool("unknown", false, "list only the writes that were cut off or have not been reported")
	command.AddCommand(settleCommand())
	return onEngine(command, func(ctx context.Context, e *engine.Engine, out *output, _ []string) error {
		calls, err := listCalls(ctx, e.Store(), *run, *unknown)
		if err != nil {
			return err
		}
		return out.show(map[string]any{"calls": calls}, func() {
			rows := [][]string{{"CALL", "TIME", "TOOL", "OUTCOME", "TARGETS"}}
			for _, call := range calls {
				rows = append(rows, []string{call.ID, when(call.Time), clip(call.Tool, 40), string(call.Outcome), clip(call.Targets.Raw(), 120)})
			}
			switch {
			case len(calls) == 0 && *unknown:
				out.line("No write has an unknown outcome.")
			case len(calls) == 0:
				out.line("No call was allowed in this run.")
			default:
				if out.table(rows); *unknown {
					out.line("Once you know how one went: vicar calls settle CALL ok, or vicar calls settle CALL error")
				}
			}
		})
	})
}

func listCalls(ctx context.Context, store journal.Store, run string, onlyUnknown bool) (calls []*listedCall, err error) {
	if run != "" || !onlyUnknown {
		found, err := findRun(ctx, store, cmp.Or(run, "last"))
		if err != nil {
			return nil, err
		}
		run = found.ID
	}
	err = store.View(ctx, func(reader journal.Reader) (err error) {
		if run != "" {
			calls, err = callsOf(reader, run, onlyUnknown)
			return err
		}
		for stream, err := range reader.Streams() {
			var more []*listedCall
			if err == nil && authority.IsRunStream(stream) {
				more, err = callsOf(reader, stream, onlyUnknown)
			}
			if calls = append(calls, more...); err != nil {
				return err
			}
		}
		return nil
	})
	return calls, err
}

func callsOf(reader journal.Reader, run string, onlyUnknown bool) ([]*listedCall, error) {
	calls := map[string]*listedCall{}
	for record, err := range reader.Events(run, 0) {
		if err != nil {
			return nil, err
		}
		isCall := record.Type == authority.EventCall && record.Decision == string(authority.Allow)
		if record.Erased() || (!isCall && (record.Type == authority.EventCall || calls[record.Call] == nil)) {
			continue
		}
		event, err := authority.ReadEvent(&record)
		switch {
		case err != nil:
			return nil, err
		case isCall && (!onlyUnknown || event.Effect == "write"):
			calls[record.Call] = newListedCall(&record, event)
		case isCall:
		case onlyUnknown && event.Outcome != authority.Unknown:
			delete(calls, record.Call)
		default:
			calls[record.Call].Outcome = event.Outcome
		}
	}
	return slices.SortedFunc(maps.Values(calls), func(a, b *listedCall) int { return cmp.Compare(a.seq, b.seq) }), nil
}

func newListedCall(record *journal.Event, event *authority.Event) *listedCall {
	call := &listedCall{
		ID: record.Call, Run: record.Stream, Grant: record.Grant, Time: time.Unix(0, record.Time).UTC(),
		Tool: record.Tool, Effect: event.Effect, Outcome: authority.Unknown, seq: record.Seq,
	}
	if event.Content != nil {
		call.Targets, _ = rawjson.ParseLenient(event.Content.Targets) // Very large ones were not kept.
	}
	return call
}

func settleCommand() *cobra.Command {
	command := &cobra.Command{Use: "settle CALL ok|error", Short: "Record how a call went whose outcome was unknown", Args: takes(2, 2)}
	by := command.Flags().String("by", "", "who says so, for the journal (default: your user name)")
	return onEngine(command, func(ctx context.Context, e *engine.Engine, out *output, args []string) error {
		answer, err := e.Settle(ctx, args[0], authority.Outcome(args[1]), cmp.Or(*by, userName()))
		if err != nil {
			return err
		}
		return out.show(answer, func() { out.line("Recorded ", args[0], " as ", args[1], ".") })
	})
}
