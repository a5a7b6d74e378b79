package main

import (
	"context"
	"fmt"
	"strconv"
)

// The work, which is the same for every loop. A manager asks a specialist about two
// orders, one after the other. For each, the specialist makes three lookups and answers.
const (
	delegations = 2
	lookups     = 3
	turnsPerRun = delegations + 1 + delegations*(lookups+1)

	managerPrompt    = "You run the order desk. Ask the specialist about each order, and sum up for the customer."
	specialistPrompt = "You look orders up, and report where they are."
	objective        = "Where are my orders 1041 and 1042?"
	finding          = "The order left the warehouse on Tuesday, and should arrive on Friday."
	answer           = "Both orders left the warehouse on Tuesday, and should arrive on Friday."
)

// move is what the instant model does after it has taken so many turns: a call, or else its answer.
type move struct{ id, tool, args, text string }

// managerMove and specialistMove name the tools as the loop does.
func managerMove(taken int, ask, field string) move {
	if taken == delegations {
		return move{text: answer}
	}
	return move{id: "call_" + strconv.Itoa(taken), tool: ask, args: `{"` + field + `":"Find out where order 104` + strconv.Itoa(taken+1) + ` is."}`}
}

func specialistMove(taken int) move {
	if taken == lookups {
		return move{text: finding}
	}
	return move{id: "call_" + strconv.Itoa(taken), tool: "find_order", args: `{"id":104` + strconv.Itoa(taken) + `,"region":"eu"}`}
}

type query struct {
	Tenant string `json:"tenant_id,omitempty"`
	ID     int    `json:"id"`
	Region string `json:"region"`
}

type order struct {
	ID      int    `json:"id"`
	Status  string `json:"status"`
	Carrier string `json:"carrier"`
	Note    string `json:"note"`
}

// found counts the lookups that ran, so that a loop that skips its work is caught.
var found int

func findOrder(_ context.Context, q query) (order, error) {
	found++
	return order{q.ID, "shipped", "post", "It left the warehouse on Tuesday morning, in one parcel."}, nil
}

// verified makes a step of one run, which must do all the work and give the answer.
func verified(run func() string) func() {
	return func() {
		found = 0
		if text := run(); text != answer || found != delegations*lookups {
			panic(fmt.Sprintf("a run answered %q after %d lookups", text, found))
		}
	}
}
