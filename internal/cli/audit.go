package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/vicar/vicar/internal/engine"
	"github.com/vicar/vicar/journal"
)

func auditCommand() *cobra.Command {
	return group(&cobra.Command{Use: "audit", Short: "Check the journal"},
		verifyCommand(),
	)
}

func verifyCommand() *cobra.Command {
	command := &cobra.Command{Use: "verify", Short: "Check the hash chains, and name the first bad event", Args: takes(0, 0)}
	return onEngine(command, func(ctx context.Context, e *engine.Engine, out *output, _ []string) error {
		var totals journal.Totals
		err := e.Store().View(ctx, func(reader journal.Reader) (err error) {
			totals, err = journal.VerifyAll(reader, nil)
			return err
		})
		if err != nil {
			return err
		}
		return out.show(map[string]int64{"streams": totals.Streams, "events": totals.Events, "erased": totals.Erased}, func() {
			out.line("The journal is intact: ", count(totals.Events, "event", "events"), " in ", count(totals.Streams, "stream", "streams"), ".")
			if totals.Erased > 0 {
				out.line("Erased bodies: ", totals.Erased)
			}
		})
	})
}
