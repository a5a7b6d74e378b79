package policy

// Server is an entry of `servers`: an MCP server that vicar calls on the agents' behalf.
// Its strings are as written; $NAME is expanded only when the server is reached.
type Server struct {
	Name string
	Line int
	// Dir is the policy's folder, in which Command runs.
	Dir string
	Connection
	// Tenants, if not nil, lists the only tenants that may use the server, each with its own settings.
	Tenants map[string]Connection
}

// Connection is how to reach a server: Command and Env, or URL and Headers.
type Connection struct {
	Command []string
	Env     map[string]string
	URL     string
	Headers map[string]string
}

// Serves reports whether a run with these facts has a connection to the server.
// fact gives a fact's text, or "" if it is not set.
func (s *Server) Serves(fact func(name string) string) bool {
	_, listed := s.Tenants[fact("tenant")]
	return s.Tenants == nil || listed
}
