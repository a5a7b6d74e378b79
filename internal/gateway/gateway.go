// Package gateway is the MCP door: an MCP server for a grant, in front of the servers that the policy names.
package gateway

import (
	"net/http"

	"github.com/vicar/vicar/internal/engine"
)

// Gateway serves /mcp.
type Gateway struct{ engine *engine.Engine }

// New makes a gateway. Close it before the engine.
func New(engine *engine.Engine) *Gateway { return &Gateway{engine: engine} }

func (g *Gateway) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "not implemented", http.StatusNotImplemented)
}

// Close ends the calls under way and stops the servers that the gateway started.
func (g *Gateway) Close() {}
