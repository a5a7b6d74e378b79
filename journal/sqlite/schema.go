package sqlite

import (
	"cmp"
	"errors"
	"fmt"

	lib "modernc.org/sqlite/lib"
)

const (
	applicationID = 0x76636172 // "vcar"
	formatVersion = 1
)

// Events are stored in the order of their commits, so that a commit to many
// streams fills the same few pages, and only the narrow index is scattered.
const schema = `
CREATE TABLE events (
  id       INTEGER PRIMARY KEY,
  stream   TEXT NOT NULL,
  seq      INTEGER NOT NULL,
  time     INTEGER NOT NULL,
  type     TEXT NOT NULL,
  grant    TEXT NOT NULL,
  call     TEXT NOT NULL,
  tool     TEXT NOT NULL,
  decision TEXT NOT NULL,
  code     TEXT NOT NULL,
  salt     BLOB NOT NULL,
  digest   BLOB NOT NULL,
  hash     BLOB NOT NULL,
  body     TEXT
);
CREATE UNIQUE INDEX events_by_stream ON events (stream, seq);
CREATE TABLE state (
  kind   TEXT NOT NULL,
  stream TEXT NOT NULL,
  key    TEXT NOT NULL,
  value  BLOB NOT NULL,
  PRIMARY KEY (kind, stream, key)
);`

// settings apply to each connection.
const settings = `
PRAGMA fullfsync = ON;
PRAGMA synchronous = FULL;
PRAGMA cache_size = -8192;
PRAGMA wal_autocheckpoint = 8000;
PRAGMA journal_size_limit = 33554432;`

var (
	// ErrNoStore means that OpenExisting found no store at its path.
	ErrNoStore = errors.New("there is no such store")

	errNotDatabase = errors.New("the file is not a vicar store, nor any SQLite database")
	errForeign     = errors.New("the file is another program's SQLite database, not a vicar store")
)

// identify gives nil for a store that this code can use, and ErrNoStore for a
// blank database. It must run in a transaction, as a store may be being created.
func (c *conn) identify() error {
	application, err1 := c.integer("PRAGMA application_id")
	version, err2 := c.integer("PRAGMA user_version")
	changes, err3 := c.integer("PRAGMA schema_version")
	err := cmp.Or(err1, err2, err3)
	switch {
	case hasCode(err, lib.SQLITE_NOTADB):
		return errNotDatabase
	case err != nil:
		return err
	case application == 0 && version == 0 && changes == 0:
		return ErrNoStore
	case application != applicationID || version < 1:
		return errForeign
	case version > formatVersion:
		return fmt.Errorf("the store has format %d, which is newer than this vicar's format %d: upgrade vicar", version, formatVersion)
	}
	return nil
}

// admit checks what the database is, and if create is set makes a blank one a
// store. It may be tried again when it finds the database busy.
func (c *conn) admit(create bool) error {
	err := c.within("BEGIN", c.identify)
	if create && errors.Is(err, ErrNoStore) {
		err = c.createSchema()
	}
	if err != nil {
		return err
	}
	if create {
		if err := c.useLog(); err != nil {
			return err
		}
	}
	return c.script(settings)
}

// useLog turns on write-ahead logging, which a new store lacks, as does a copy
// made by VACUUM INTO. If it is on already, this takes no write lock.
func (c *conn) useLog() error {
	return c.script("PRAGMA journal_mode = WAL")
}

func (c *conn) createSchema() error {
	if err := c.script("PRAGMA page_size = 4096"); err != nil {
		return err
	}
	return c.within("BEGIN IMMEDIATE", func() error {
		if err := c.identify(); !errors.Is(err, ErrNoStore) {
			return err // Another process came first.
		}
		return c.script(fmt.Sprintf("%s PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT", schema, applicationID, formatVersion))
	})
}

// within runs work in a transaction, and undoes whatever it does not commit.
func (c *conn) within(begin string, work func() error) error {
	if err := c.statement(begin).run(); err != nil {
		return err
	}
	return cmp.Or(work(), c.rollback())
}
