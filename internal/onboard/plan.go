package onboard

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/vicar/vicar/internal/policy"
)

// Plan is what to write.
type Plan struct {
	Policy []byte
	// Config is the client's file, with one entry for vicar in place of the guarded servers.
	Config []byte
	// Entry is that entry alone, with no secret in it.
	Entry []byte

	policyFile string
	client     *Config
}

type entry struct {
	Type    string            `json:"type,omitzero"`
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env,omitempty"`
	EnvFile string            `json:"envFile,omitzero"`
}

// Plan works out a policy for policyFile, and an entry that runs program with more arguments. Ask comes first.
func (c *Config) Plan(policyFile, program string, more ...string) (*Plan, error) {
	servers := c.Guarded()
	if len(servers) == 0 {
		return nil, errors.New("no server could be asked for its tools, so nothing was written")
	}
	starter := writeStarter(servers, filepath.Dir(policyFile))
	plan := &Plan{Policy: []byte(starter.String()), policyFile: policyFile, client: c}
	if _, err := policy.Parse(policyFile, plan.Policy); err != nil {
		return nil, fmt.Errorf("the servers' settings do not make a policy, so nothing was written: %w", err)
	}
	e := entry{Command: program, Args: append([]string{"mcp", "--policy", policyFile, "--agent", Agent}, more...), Env: starter.kept}
	if c.typed {
		e.Type = "stdio"
	}
	for _, server := range servers {
		e.EnvFile = cmp.Or(e.EnvFile, server.envFile)
	}
	name := "vicar"
	for n := 2; slices.ContainsFunc(c.Servers, func(s *Server) bool { return s.Name == name && s.LeftOut != nil }); n++ {
		name = fmt.Sprint("vicar-", n)
	}
	var err error
	if plan.Config, err = c.replace(servers, name, e); err != nil {
		return nil, err
	}
	e.Env = map[string]string{}
	for variable, value := range starter.kept {
		if e.Env[variable] = "(copy this from the old entry)"; clientVariable().FindString(value) == value {
			e.Env[variable] = value
		}
	}
	plan.Entry, err = json.Marshal(map[string]entry{name: e}, json.Deterministic(true), jsontext.WithIndent("  "))
	return plan, err
}

// replace puts the entry where the last of the servers stood, which is in the list of the narrowest scope.
func (c *Config) replace(servers []*Server, name string, e entry) ([]byte, error) {
	last := servers[len(servers)-1]
	for _, server := range servers {
		at := slices.IndexFunc(server.list.Members, func(member hujson.ObjectMember) bool {
			return member.Name.Value.(hujson.Literal).String() == server.Name
		})
		if server != last {
			server.list.Members = slices.Delete(server.list.Members, at, at+1)
			continue
		}
		member := &server.list.Members[at]
		before := member.Name.BeforeExtra
		margin := before[len(bytes.TrimRight(before, " \t")):]
		indent := "  "
		if bytes.HasPrefix(margin, []byte("\t")) {
			indent = "\t"
		}
		text, err := json.Marshal(e, json.Deterministic(true), jsontext.WithIndent(indent), jsontext.WithIndentPrefix(string(margin)))
		if err != nil {
			return nil, err
		}
		value, err := hujson.Parse(bytes.ReplaceAll(text, []byte("\n"), []byte(c.newline())))
		if err != nil {
			return nil, err
		}
		member.Name.Value, member.Value.Value = hujson.String(name), value.Value
	}
	for _, list := range c.lists {
		// The parser takes space after a last member for a trailing comma, which most clients refuse.
		if n := len(list.Members); n > 0 {
			list.AfterExtra = slices.Concat(list.Members[n-1].Value.AfterExtra, list.AfterExtra)
			list.Members[n-1].Value.AfterExtra = nil
		}
	}
	return c.root.Pack(), nil
}
