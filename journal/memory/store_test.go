package memory_test

import (
	"testing"

	"github.com/vicar/vicar/journal"
	"github.com/vicar/vicar/journal/journaltest"
	"github.com/vicar/vicar/journal/memory"
)

func TestConformance(t *testing.T) {
	journaltest.Run(t, func(*testing.T) journaltest.Database {
		store := memory.New()
		return func() (journal.Store, error) { return store, nil }
	})
}
