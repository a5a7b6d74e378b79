package postgres

import (
	"strings"
	"testing"

	"github.com/vicar/vicar/internal/pgtest"
	"github.com/vicar/vicar/journal"
	"github.com/vicar/vicar/journal/journaltest"
)

func TestMain(m *testing.M) {
	defer pgtest.Stop()
	m.Run()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}

func mustOpen(t testing.TB, url string) *Store {
	t.Helper()
	store, err := Open(t.Context(), url)
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	return store
}

func TestConformance(t *testing.T) {
	journaltest.Run(t, func(t *testing.T) journaltest.Database {
		url := pgtest.URL(t)
		return func() (journal.Store, error) { return Open(t.Context(), url) }
	})
}
