package console

import (
	"slices"
	"strconv"

	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/journal"
)

const (
	entriesPerPage   = 25
	consumersPerPage = 50
)

type memoryData struct {
	Tenant, Run, Older string
	Entries            []authority.EntryRecord
	// Tenants are those of the latest runs, to choose from.
	Tenants []string
}

func (c *console) memory(r *request) (*page, error) {
	data := &memoryData{Tenant: r.tenant(), Run: r.Form.Get("run")}
	p := &page{template: "memory", Title: "Memory", Section: "memory", Data: data}
	if data.Run != "" {
		run, err := c.beginning(r, data.Run)
		if err != nil {
			return nil, err
		}
		data.Tenant = run.Tenant
	}
	if data.Tenant != "" || data.Run != "" {
		return p, c.listEntries(r, data)
	}
	runs, _, err := c.recentRuns(r, "", "", "")
	for _, run := range runs {
		if run.Tenant != "" && !slices.Contains(data.Tenants, run.Tenant) {
			data.Tenants = append(data.Tenants, run.Tenant)
		}
	}
	return p, err
}

func (c *console) listEntries(r *request, data *memoryData) error {
	var ids []string
	stream := authority.MemoryStream(data.Tenant, data.Run)
	err := c.view(r, func(reader journal.Reader) error {
		writes, older, err := lookBack(reader, stream, r.number("before"), maxLooks/4, entriesPerPage, func(e *journal.Event) bool {
			return e.Type == authority.EventMemoryWrite && !e.Erased()
		})
		for _, write := range writes {
			ids = append(ids, authority.EntryID(stream, write.Seq))
		}
		if older != 0 {
			data.Older = r.with("before", strconv.FormatInt(older, 10))
		}
		return err
	})
	if err == nil {
		data.Entries, err = c.engine.MemoryEntries(r.Context(), ids...)
	}
	return err
}

func (c *console) findEntry(r *request) (*authority.EntryRecord, error) {
	entries, err := c.engine.MemoryEntries(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return &entries[0], r.owns(entries[0].Tenant)
}

type entryData struct {
	*authority.EntryRecord
	// Derived are the entries that were written under its influence.
	Derived []string
	Reached int
	Readers []consumer
	More    string
}

type consumer struct{ Grant, Agent string }

func (c *console) entry(r *request) (*page, error) {
	entry, err := c.findEntry(r)
	if err != nil {
		return nil, err
	}
	reach, err := c.engine.MemoryReach(r.Context(), entry.ID)
	if err != nil {
		return nil, err
	}
	data := entryData{EntryRecord: entry, Derived: reach.Entries[1:], Reached: len(reach.Grants)}
	skip := int(min(r.number("skip"), int64(data.Reached)))
	end := min(skip+consumersPerPage, data.Reached)
	if end < data.Reached {
		data.More = r.with("skip", strconv.Itoa(end))
	}
	err = c.view(r, func(reader journal.Reader) error {
		names := &agentNames{reader, map[string]string{}}
		for _, grant := range reach.Grants[skip:end] {
			agent, err := names.of(grant)
			if err != nil {
				return err
			}
			data.Readers = append(data.Readers, consumer{grant, agent})
		}
		return nil
	})
	return &page{template: "entry", Title: "Memory entry", Section: "memory", Data: data}, err
}

func (c *console) withdraw(r *request) (*page, error) {
	entry, err := c.findEntry(r)
	if err != nil {
		return nil, err
	}
	_, err = c.engine.RevokeMemory(r.Context(), entry.ID)
	return redirect("memory/" + entry.ID), err
}
