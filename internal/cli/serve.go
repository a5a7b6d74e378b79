package cli

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/vicar/vicar/internal/api"
	"github.com/vicar/vicar/internal/gateway"
	"github.com/vicar/vicar/internal/keys"
	"github.com/vicar/vicar/internal/policy"
	"github.com/vicar/vicar/internal/telemetry"
	"github.com/vicar/vicar/internal/tree"
)

const (
	defaultAddress = "127.0.0.1:7411"
	// grace is how long a shutdown waits for the requests under way.
	grace = 10 * time.Second
)

func serveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve the HTTP API and the MCP gateway",
		Long: "Serve the HTTP API and the MCP gateway.\n\n" +
			"The admin token is $" + adminTokenVariable + ". Without that, one is made and kept beside the store.",
		Args: takes(0, 0),
	}
	policyFile, store := policyFlag(command), storeFlag(command)
	address := command.Flags().String("listen", defaultAddress, "the `address` to listen on; port 0 takes any that is free")
	watch := command.Flags().Bool("watch", false, "start new runs under each valid change of the policy file")
	command.RunE = func(command *cobra.Command, _ []string) error {
		p, err := policy.Load(*policyFile)
		if err != nil {
			return err
		}
		ctx, stop := untilSignal(command.Context())
		defer stop()
		return serve(ctx, p, *store, *address, *watch, command.ErrOrStderr())
	}
	return command
}

// untilSignal ends at the first SIGINT or SIGTERM. A second one kills the process.
func untilSignal(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func serve(ctx context.Context, p *policy.Policy, store, address string, watch bool, log io.Writer) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer listener.Close()
	observers := &observers{level: "info", metrics: telemetry.NewMetrics()}
	e, done, err := observers.open(ctx, store, p)
	if err != nil {
		return err
	}
	defer done()
	token, source, err := adminToken(e.Store())
	if err != nil {
		return err
	}
	doors, mcp := api.New(e, token), gateway.New(e)
	defer mcp.Close()
	doors.Mount("/mcp", mcp)
	ring := keys.NewRing(e.Store(), token)
	doors.Mount("GET /metrics", observers.metrics.Handler(e, ring))
	if watch {
		defer observers.watchPolicy(e)()
	}
	fmt.Fprintf(log, "vicar is listening on http://%s\nThe admin token is in %s\n", listener.Addr(), tree.Printable(source))
	defer keepHeapFloor()()
	context.AfterFunc(ctx, mcp.StopWaiting)
	return serveUntil(ctx, listener, doors, doors.StopWaiting)
}

// serveUntil serves until ctx ends, and then lets the requests under way finish.
func serveUntil(ctx context.Context, listener net.Listener, handler http.Handler, onShutdown func()) error {
	// There is no WriteTimeout: a long poll or a tool behind /mcp may take any time.
	server := &http.Server{
		Handler: handler, MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 2 * time.Minute, IdleTimeout: 10 * time.Minute,
	}
	server.RegisterOnShutdown(onShutdown)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	deadline, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	if server.Shutdown(deadline) != nil {
		return server.Close()
	}
	return nil
}
