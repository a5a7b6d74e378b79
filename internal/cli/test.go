package cli

import (
	"github.com/spf13/cobra"

	"github.com/vicar/vicar/internal/scenario"
)

func testCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "test FILE_OR_FOLDER...",
		Short: "Run scenario files against their policies",
		Args:  takes(1, -1),
	}
	out := newOutput(command)
	command.RunE = func(command *cobra.Command, places []string) error {
		report := scenario.Run(command.Context(), places...)
		err := out.show(report, func() {
			for _, failure := range report.Failures {
				out.line(failure)
			}
			out.line(report.Passed, " passed, ", report.Failed, " failed")
		})
		if err == nil && report.Failed > 0 {
			return exitFailed
		}
		return err
	}
	return command
}
