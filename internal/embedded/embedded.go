// Package embedded lets vicar's other public packages reach the engine inside a
// vicar.Host, which is defined as this package's Host but has none of its methods.
package embedded

import (
	"context"
	"io"

	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/internal/engine"
)

// Host is an engine inside a Go program.
type Host struct{ parts Parts }

// Parts are what a Host is made of.
type Parts struct {
	Engine *engine.Engine
	// Store is closed with the host. It is nil if the program opened the store itself.
	Store io.Closer
	// Approver answers an approval while its call waits. It may be nil.
	Approver func(context.Context, authority.PendingApproval) (bool, error)
}

// New makes a Host.
func New(parts Parts) *Host { return &Host{parts} }

// Parts gives what the host is made of.
func (h *Host) Parts() *Parts { return &h.parts }
