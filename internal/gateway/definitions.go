package gateway

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/internal/engine"
	"github.com/vicar/vicar/internal/mcpwire"
	"github.com/vicar/vicar/internal/upstream"
	"github.com/vicar/vicar/journal"
)

// Definitions are rows of this kind, and their writers lock a stream of this name, which has no events.
const definitionKind, definitionStream = "definition", "definitions"

var errChanged = &authority.Refusal{
	Code: definitionChanged,
	Message: "the server has changed this definition since it was accepted, so the call was not run. " +
		"The user can see the difference with `vicar definitions`, and accept it.",
}

// Definition is a tool or prompt as it was accepted, which is as it was first seen unless the user accepted a change.
type Definition struct {
	Policy  string `json:"policy"`
	Server  string `json:"server"`
	Account string `json:"account,omitzero"`
	// Kind is "tools" or "prompts".
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Accepted and Offered are JSON in one fixed form. Offered is empty unless it differs.
	Accepted string `json:"accepted"`
	Offered  string `json:"offered,omitzero"`
}

func (d *Definition) key() string { return digest(d.Policy, d.Server, d.Account, d.Kind, d.Name) }

// Change names one difference, so that accepting it cannot accept a later one.
func (d *Definition) Change() string { return digest(d.key(), d.Offered)[:16] }

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])
}

func (d *Definition) row() (journal.Row, error) {
	value, err := json.Marshal(d)
	return journal.Row{Kind: definitionKind, Stream: definitionStream, Key: d.key(), Value: value}, err
}

func (p place) definition(kind upstream.Kind, name string) *Definition {
	return &Definition{Policy: p.file, Server: p.server, Account: p.account, Kind: kind.Field(), Name: name}
}

// load leaves Accepted empty if the definition has never been seen.
func (d *Definition) load(reader journal.Reader) error {
	stored, err := reader.Row(definitionKind, definitionStream, d.key())
	if err != nil || stored == nil {
		return err
	}
	return json.Unmarshal(stored, d)
}

// offered gives a definition as its server lists it now. It gives nil and no error if a call
// may do without: one that was never seen has told no model anything, so it needs no list.
func (g *Gateway) offered(ctx context.Context, l *link, kind upstream.Kind, name string) (*upstream.Item, error) {
	if item := l.Cached(kind).Find(name); item != nil {
		return item, nil
	}
	if err := l.Connect(ctx); err != nil {
		return nil, err
	}
	known := l.definition(kind, name)
	if err := g.engine.Store().View(ctx, known.load); err != nil {
		return nil, fmt.Errorf("%w: %w", engine.ErrUnavailable, err)
	}
	if known.Accepted == "" {
		return g.listIfQuick(ctx, l, kind).Find(name), nil
	}
	list, err := l.Known(ctx, kind)
	l.slow.Store(err != nil)
	switch item := list.Find(name); {
	case item != nil:
		return item, nil
	case known.Offered != "":
		return nil, errChanged
	case err != nil:
		cause := "answered with an error"
		if fault, is := errors.AsType[*upstream.Fault](err); is {
			cause = fault.Cause
		}
		return nil, &upstream.Fault{Server: l.server, Cause: cause + " when vicar asked for its " + kind.Field() + ", to see that this one is unchanged"}
	}
	return nil, nil
}

// listIfQuick gives a list that a call can do without, or nil. A late one is fetched in the background.
func (g *Gateway) listIfQuick(ctx context.Context, l *link, kind upstream.Kind) *upstream.List {
	patience := patienceSlow
	if l.WantsMirrors(ctx) {
		patience = l.patience(false)
	} else if l.overdue[kind].Load() {
		return nil
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	list, err := l.Known(waiting, kind)
	if l.slow.Store(err != nil); err != nil && waiting.Err() != nil && !l.overdue[kind].Load() {
		return g.fetch(ctx, l, kind, 0)
	}
	return list
}

// holdToAccepted marks the items that are as they were accepted, or are new. It records how the others differ.
func (g *Gateway) holdToAccepted(ctx context.Context, l *link, kind upstream.Kind, items []*upstream.Item) error {
	if !slices.ContainsFunc(items, func(item *upstream.Item) bool { return !item.Accepted.Load() }) {
		return nil
	}
	var unchanged []*upstream.Item
	err := updateDefinitions(ctx, g.engine.Store(), func(reader journal.Reader) (edited []*Definition, _ error) {
		for _, item := range items {
			d := l.definition(kind, item.Name)
			isEdited, err := d.meet(reader, string(mcpwire.Object(nil).Copy(item.Definition, "_meta").Value().AppendCanonical(nil)))
			if err != nil {
				return nil, err
			}
			if isEdited {
				edited = append(edited, d)
			}
			if d.Offered == "" {
				unchanged = append(unchanged, item)
			} else if isEdited {
				slog.Warn("a definition has changed and is withheld; see vicar definitions", "server", l.server, "name", item.Name)
			}
		}
		return edited, nil
	})
	if err != nil {
		return fmt.Errorf("%w: %w", engine.ErrUnavailable, err)
	}
	for _, item := range unchanged {
		item.Accepted.Store(true)
	}
	return nil
}

// meet loads a definition, holds what the server offers now against it, and reports whether it must be stored.
func (d *Definition) meet(reader journal.Reader, offered string) (edited bool, _ error) {
	if err := d.load(reader); err != nil || d.Accepted == "" {
		d.Accepted = offered
		return true, err
	}
	if offered == d.Accepted {
		offered = ""
	}
	edited, d.Offered = offered != d.Offered, offered
	return edited, nil
}

func updateDefinitions(ctx context.Context, store journal.Store, edit func(journal.Reader) ([]*Definition, error)) error {
	tx, err := store.Begin(ctx, []string{definitionStream}, true)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	edited, err := edit(tx)
	rows := make([]journal.Row, len(edited))
	for i := 0; i < len(edited) && err == nil; i++ {
		rows[i], err = edited[i].row()
	}
	if err != nil {
		return err
	}
	return tx.Commit(nil, rows)
}

// Changes lists the definitions that are withheld, by server and name.
func Changes(reader journal.Reader) (changed []*Definition, _ error) {
	for row, err := range reader.Rows(definitionKind, definitionStream, "") {
		d := new(Definition)
		if err == nil {
			err = json.Unmarshal(row.Value, d)
		}
		if err != nil {
			return nil, err
		}
		if d.Offered != "" {
			changed = append(changed, d)
		}
	}
	slices.SortFunc(changed, func(a, b *Definition) int {
		return slices.Compare([]string{a.Server, a.Name}, []string{b.Server, b.Name})
	})
	return changed, nil
}

// Accept makes some changes the accepted definitions, all or none, and gives those.
func Accept(ctx context.Context, store journal.Store, changes []string) (accepted []*Definition, err error) {
	err = updateDefinitions(ctx, store, func(reader journal.Reader) ([]*Definition, error) {
		changed, err := Changes(reader)
		if err != nil {
			return nil, err
		}
		for _, change := range slices.Compact(slices.Sorted(slices.Values(changes))) {
			at := slices.IndexFunc(changed, func(d *Definition) bool { return d.Change() == change })
			if at < 0 {
				return nil, fmt.Errorf("%w: no change %q waits; the server may have changed the definition again", authority.ErrNotFound, change)
			}
			d := *changed[at]
			d.Accepted, d.Offered = d.Offered, ""
			accepted = append(accepted, &d)
		}
		return accepted, nil
	})
	return accepted, err
}
