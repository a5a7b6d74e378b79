package engine

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"strings"

	"github.com/vicar/vicar/internal/authority"
)

// A token is vicar_, its run's id, _ and 256 random bits. The id only says where to look for its hash.
const (
	tokenPrefix = "vicar_"
	runIDLength = 16
	tokenLength = len(tokenPrefix) + runIDLength + 1 + 43
)

func newToken(run string) (token, hash string) {
	token = tokenPrefix + run + "_" + base64.RawURLEncoding.EncodeToString(random(32))
	return token, hashOf(token)
}

func hashOf(token string) string {
	var text [tokenLength]byte
	sum := sha256.Sum256(text[:copy(text[:], token)])
	return hex.EncodeToString(sum[:])
}

// newRunID starts with the time, so that runs sort by age and new ones lie together in the store.
func (e *Engine) newRunID() string {
	id := random(runIDLength / 2)
	binary.BigEndian.PutUint32(id, uint32(e.now().Unix()))
	return hex.EncodeToString(id)
}

func random(size int) []byte {
	bytes := make([]byte, size)
	_, _ = rand.Read(bytes) // It never fails.
	return bytes
}

func isRunID(id string) bool {
	return len(id) == runIDLength && strings.Trim(id, "0123456789abcdef") == ""
}

// Standing finds the grant of a token, whatever its status. What it gives may be out
// of date by a fact, so it serves to route and to list, never to decide.
func (e *Engine) Standing(ctx context.Context, token string) (authority.Standing, error) {
	return e.holder(ctx, token, nil)
}

// Recall is Standing for a token that this process has in memory. It never asks the store.
func (e *Engine) Recall(token string) (standing authority.Standing, known bool) {
	runID := runOf(token)
	known = runID != "" && e.peek(runID, func(run *authority.Run, _ int64) (err error) {
		standing, err = run.Standing(run.Holder(hashOf(token)))
		return err
	})
	return standing, known
}

// runOf gives the run that a token names, or "" if it is not shaped like a token.
func runOf(token string) string {
	if len(token) != tokenLength || !strings.HasPrefix(token, tokenPrefix) || !isRunID(token[len(tokenPrefix):][:runIDLength]) {
		return ""
	}
	return token[len(tokenPrefix):][:runIDLength]
}

// holder is Standing. If also is set, it runs on the same state, and says whether it found what it needs.
func (e *Engine) holder(ctx context.Context, token string, also func(*authority.Run, string) bool) (standing authority.Standing, err error) {
	runID, hash := runOf(token), hashOf(token)
	if runID == "" {
		return standing, ErrUnknownToken
	}
	complete := false
	find := func(run *authority.Run, _ int64) (err error) {
		grant := run.Holder(hash)
		if grant == "" {
			return ErrUnknownToken
		}
		complete = also == nil || also(run, grant)
		standing, err = run.Standing(grant)
		return err
	}
	if !e.peek(runID, find) || !complete {
		err = e.read(ctx, runID, find)
	}
	return standing, err
}

// StandingOf is Standing for the host, which names the grant.
func (e *Engine) StandingOf(ctx context.Context, grant string) (standing authority.Standing, err error) {
	find := func(run *authority.Run, _ int64) (err error) {
		standing, err = run.Standing(grant)
		return err
	}
	if runID := authority.StreamOf(grant); !e.peek(runID, find) {
		err = e.read(ctx, runID, find)
	}
	return standing, err
}
