// Command vicar decides what each AI agent and sub-agent may do, at the moment it acts.
package main

import (
	"os"

	"github.com/vicar/vicar/internal/cli"
)

func main() { os.Exit(cli.Main()) }
