package policy

import (
	"cmp"
	"maps"
	"net/textproto"
	"strings"

	"github.com/vicar/vicar/internal/rawjson"
	"github.com/vicar/vicar/internal/tree"
)

// Server is an entry of `servers`: an MCP server that vicar calls on the agents' behalf.
// Its strings are as written; $NAME is expanded only when the server is reached.
type Server struct {
	Name string
	Line int
	// Dir is the policy's folder, in which Command runs.
	Dir string
	Connection
	// Tenants, if not nil, lists the only tenants that may use the server, each with its
	// own settings laid over those of the server.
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

func (l *loader) server(node *tree.Node) error {
	s := &Server{Name: node.Key, Line: node.Line, Dir: l.origin.Dir}
	if err := s.fields().read(node); err != nil {
		return err
	}
	if l.Servers == nil {
		l.Servers = map[string]*Server{}
	}
	l.Servers[s.Name] = s
	if s.Tenants == nil {
		return cmp.Or(checkName(node, s.Name), s.check(node))
	}
	return checkName(node, s.Name)
}

func (s *Server) fields() fields {
	return append(s.Connection.fields(), fields{{"tenants", func(node *tree.Node) error {
		s.Tenants = map[string]Connection{}
		return eachMember(s.tenant)(node)
	}}}...)
}

// tenant reads a tenant's settings, laid over a copy of the server's.
func (s *Server) tenant(node *tree.Node) error {
	c := s.Connection
	c.Env, c.Headers = maps.Clone(c.Env), maps.Clone(c.Headers)
	if err := c.fields().read(node); err != nil {
		return err
	}
	s.Tenants[node.Key] = c
	return cmp.Or(checkName(node, node.Key), c.check(node))
}

func (c *Connection) fields() fields {
	return fields{
		{"command", c.command},
		{"env", settings(&c.Env, func(name string) string { return name })},
		{"url", text(&c.URL)},
		{"headers", settings(&c.Headers, textproto.CanonicalMIMEHeaderKey)},
	}
}

func (c *Connection) command(node *tree.Node) error {
	words := node.Items
	if node.Kind != rawjson.List {
		words = []*tree.Node{node}
	}
	c.Command = nil
	for _, word := range words {
		if !isWord(word) {
			return word.Errorf("command must be a list of words, as in [npx, -y, my-server]")
		}
		c.Command = append(c.Command, word.Text)
	}
	if len(words) == 0 || c.Command[0] == "" {
		return node.Errorf("command must start with the program to run")
	}
	if node.Kind != rawjson.List && strings.Contains(node.Text, " ") {
		return node.Errorf("no shell splits a command, so write it as a list of words, as in [npx, -y, my-server]")
	}
	return nil
}

func settings(into *map[string]string, canonical func(name string) string) reader {
	return eachMember(func(node *tree.Node) error {
		if !isWord(node) {
			return node.Errorf("the value of %s must be a string", node.Key)
		}
		if *into == nil {
			*into = map[string]string{}
		}
		(*into)[canonical(node.Key)] = node.Text
		return checkName(node, node.Key)
	})
}

// isWord lets a port or a switch go without quotes.
func isWord(node *tree.Node) bool {
	return node.Kind == rawjson.String || node.Kind == rawjson.Number || node.Kind == rawjson.Bool
}

func (c *Connection) check(at *tree.Node) error {
	switch started := c.Command != nil; {
	case started == (c.URL != ""):
		return at.Errorf("%s needs either a command or a url, and not both", at.Key)
	case started && c.Headers != nil:
		return at.Errorf("%s has a command, which takes env; headers go with a url", at.Key)
	case !started && c.Env != nil:
		return at.Errorf("%s has a url, which takes headers; env goes with a command", at.Key)
	case !started && !strings.HasPrefix(c.URL, "$") && !strings.HasPrefix(c.URL, "http://") && !strings.HasPrefix(c.URL, "https://"):
		return at.Errorf("the url of %s must start with https:// or http://", at.Key)
	}
	return nil
}

// remoteFields are the keys that put a tool on a server.
func (l *loader) remoteFields(tool *Tool) fields {
	return fields{
		{"server", func(node *tree.Node) (err error) {
			var name string
			if err = text(&name)(node); err == nil {
				tool.Server, err = declared(l.Servers, "server", name, node)
			}
			return err
		}},
		{"remote", func(node *tree.Node) error {
			if tool.Server == nil {
				return node.Errorf("remote is the tool's name on its server, so it needs the key server beside it")
			}
			return cmp.Or(text(&tool.Remote)(node), checkName(node, node.Text))
		}},
	}
}
