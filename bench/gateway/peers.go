package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vicar/vicar/bench/measure"
)

// runRole makes this program the echo server or the relay, if its arguments say so.
func runRole(args []string) bool {
	if len(args) < 3 || (args[0] != "server" && args[0] != "relay") {
		return false
	}
	role, where, revision := args[0], args[1], args[2]
	handler := echo
	if role == "relay" {
		handler = relayTo(where, revision)
	}
	server := mcp.NewServer(&mcp.Implementation{Name: role}, &mcp.ServerOptions{SupportedProtocolVersions: []string{revision}})
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: map[string]any{"type": "object"}}, handler)
	if role == "server" && where == "stdio" {
		_ = server.Run(context.Background(), &mcp.StdioTransport{}) // It ends with its input.
		return true
	}
	listener := measure.Must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Printf("http://%s\n", listener.Addr())
	options := &mcp.StreamableHTTPOptions{Stateless: revision == modern, JSONResponse: args[3] == "json"}
	panic(http.Serve(listener, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)))
}

func echo(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	var args struct {
		Text   string `json:"text"`
		Repeat int    `json:"repeat"`
	}
	err := json.Unmarshal(request.Params.Arguments, &args)
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: strings.Repeat(args.Text, args.Repeat)}}}, err
}

func relayTo(upstream, revision string) mcp.ToolHandler {
	pooled := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 128}}
	var transport mcp.Transport = &mcp.StreamableClientTransport{Endpoint: upstream, HTTPClient: pooled}
	if upstream == "stdio" {
		transport = &mcp.CommandTransport{Command: exec.Command(measure.Must(os.Executable()), "server", "stdio", revision)}
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "relay"}, nil)
	session := measure.Must(client.Connect(context.Background(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision}))
	return func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return session.CallTool(ctx, &mcp.CallToolParams{Name: request.Params.Name, Arguments: request.Params.Arguments})
	}
}
