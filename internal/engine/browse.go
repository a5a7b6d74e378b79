package engine

import (
	"context"

	"github.com/vicar/vicar/internal/authority"
)

// The operations in this file give the host a page of something that may be large.

// Branch describes a grant and the nearest of its descendants. If from is set, its children end with that one.
func (e *Engine) Branch(ctx context.Context, grant, from string) (branch *authority.Branch, err error) {
	err = e.read(ctx, authority.StreamOf(grant), func(run *authority.Run, now int64) (err error) {
		branch, err = run.Branch(grant, from, now)
		return err
	})
	return branch, err
}

// PendingPage gives some of a run's pending approvals, and how many there are.
func (e *Engine) PendingPage(ctx context.Context, runID string, skip, limit int) (page []authority.PendingApproval, total int, err error) {
	err = e.read(ctx, runID, func(run *authority.Run, now int64) error {
		if run.Started() {
			page, total = run.PendingPage(skip, limit, now)
		}
		return nil
	})
	return page, total, err
}

// ApprovalByID describes an approval, even one that was answered.
func (e *Engine) ApprovalByID(ctx context.Context, id string) (approval *authority.ApprovalState, err error) {
	err = e.read(ctx, authority.StreamOf(id), func(run *authority.Run, now int64) (err error) {
		approval, err = run.ApprovalByID(id, now)
		return err
	})
	return approval, err
}

// MemoryEntries describes some entries of one stream, without their consumers.
func (e *Engine) MemoryEntries(ctx context.Context, ids ...string) (records []authority.EntryRecord, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	records = make([]authority.EntryRecord, len(ids))
	err = e.onMemory(ctx, authority.StreamOf(ids[0]), func(memory *authority.Memory, now int64) (_ *authority.Step, err error) {
		for i := 0; i < len(ids) && err == nil; i++ {
			records[i], err = memory.Record(ids[i], now)
		}
		return nil, err
	})
	return records, err
}

// MemoryReach gives what RevokeMemory would, and changes nothing.
func (e *Engine) MemoryReach(ctx context.Context, id string) (*authority.Withdrawal, error) {
	return e.withdraw(ctx, id, false)
}
