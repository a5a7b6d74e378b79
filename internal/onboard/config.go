// Package onboard puts vicar between an MCP client and the servers in its configuration.
package onboard

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/vicar/vicar/internal/rawjson"
)

// Config is a client's configuration file, with its comments and layout.
type Config struct {
	// File is absolute.
	File    string
	Servers []*Server
	// Original is the file as it was read.
	Original []byte

	root hujson.Value
	// lists are the objects that hold servers. A later one overrides an earlier.
	lists []*hujson.Object
	// workspace is the folder that the file belongs to, or "" if it is the user's own.
	workspace string
	// typed says that the client wants each entry's type spelled out, as VS Code does.
	typed bool
}

// Find gives the configuration files of the project in dir or, if it has none, the user's.
func Find(dir string) []string {
	home, _ := os.UserHomeDir()
	settings, _ := os.UserConfigDir()
	for _, candidates := range [][]string{
		{filepath.Join(dir, ".mcp.json"), filepath.Join(dir, ".cursor", "mcp.json"), filepath.Join(dir, ".vscode", "mcp.json")},
		{
			filepath.Join(settings, "Claude", "claude_desktop_config.json"), filepath.Join(home, ".claude.json"),
			filepath.Join(home, ".cursor", "mcp.json"), filepath.Join(settings, "Code", "User", "mcp.json"),
		},
	} {
		found := slices.DeleteFunc(candidates, func(file string) bool {
			_, err := os.Stat(file)
			return err != nil || !filepath.IsAbs(file)
		})
		if len(found) > 0 {
			return found
		}
	}
	return nil
}

// Read reads a configuration. dir is the project that the user is in.
func Read(file, dir string) (*Config, error) {
	c := &Config{File: file}
	if !filepath.IsAbs(file) {
		c.File = filepath.Join(dir, file)
	}
	if err := c.read(dir); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return c, nil
}

func (c *Config) read(dir string) error {
	file, err := os.Open(c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	if c.Original, err = io.ReadAll(io.LimitReader(file, rawjson.MaxSize+1)); err != nil {
		return err
	}
	if len(c.Original) > rawjson.MaxSize {
		return rawjson.ErrTooLarge
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), c.Original)
	if err != nil {
		return err
	}
	// The parser recurses, and this bounds its depth.
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > 500_000 {
		return rawjson.ErrTooDeep
	}
	// It also wants a last comment to end in a line break, and it keeps the text that it is given.
	if c.root, err = hujson.Parse(slices.Concat(bytes.TrimRight(text, " \t\r\n"), []byte(c.newline()))); err != nil {
		// The parser goes on to quote what it met, which may be a secret.
		where, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ":")
		return fmt.Errorf("%s is not valid JSON; look for a missing comma or quote, a curly quote or a lone backslash", where)
	}
	c.locate(dir)
	if len(c.lists) == 0 {
		return fmt.Errorf("there is no object mcpServers or servers in it")
	}
	return c.readServers(dir)
}

// locate finds the lists of servers, and the project that the file belongs to.
func (c *Config) locate(dir string) {
	home, _ := os.UserHomeDir()
	switch folder := filepath.Dir(c.File); {
	case filepath.Base(c.File) == ".mcp.json":
		c.workspace = folder
	case slices.Contains([]string{".cursor", ".vscode"}, filepath.Base(folder)) && filepath.Dir(folder) != home:
		c.workspace = filepath.Dir(folder)
	}
	project := "/projects/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(filepath.ToSlash(dir)) + "/mcpServers"
	for _, pointer := range []string{"/mcpServers", "/servers", "/mcp/servers", "/mcp.servers", project} {
		if value := c.root.Find(pointer); value != nil {
			if list, isObject := value.Value.(*hujson.Object); isObject {
				c.lists, c.typed = append(c.lists, list), c.typed || strings.HasSuffix(pointer, "servers")
			}
		}
	}
}

func (c *Config) readServers(dir string) error {
	for _, list := range c.lists {
		for _, member := range list.Members {
			server := &Server{Name: member.Name.Value.(hujson.Literal).String(), list: list}
			if slices.ContainsFunc(c.Servers, func(other *Server) bool { return other.Name == server.Name }) {
				return fmt.Errorf("the server %q is listed twice; remove or rename one", server.Name)
			}
			entry := member.Value.Clone()
			entry.Standardize()
			server.LeftOut = server.read(entry.Pack(), c.workspace, dir)
			c.Servers = append(c.Servers, server)
		}
	}
	return nil
}

func (c *Config) newline() string {
	if bytes.Contains(c.Original, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}
