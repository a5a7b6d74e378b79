// Package vicar gives each AI agent and sub-agent only the authority that its task
// needs, and checks every call in one place. It keeps six laws:
//
//  1. No grant, no call. Any failure on the way to a decision refuses.
//  2. Authority only shrinks from parent to child.
//  3. Spending counts against each budget up to the root.
//  4. An agent's words carry the label of all that it has read.
//  5. Revocation is immediate, for the whole subtree.
//  6. What was answered survives a crash.
//
// [Open] loads a policy. [Guard] wraps a function as a tool. [Run] starts an agent,
// and [Delegate] a sub-agent. The grant travels in the context, which is cancelled
// when the grant is revoked or expires:
//
//	host, err := vicar.Open(ctx, vicar.Config{Policy: "vicar.yaml"})
//	…
//	readFile := vicar.Guard("read_file", readFile)
//	answer, err := vicar.Run(ctx, host, vicar.Task{Agent: "manager", Text: request},
//		func(ctx context.Context, _ string) (string, error) {
//			return vicar.Delegate(ctx, vicar.Task{Agent: "reader", Text: "Sum up the notes."},
//				func(ctx context.Context, task string) (string, error) {
//					return readFile(ctx, File{Path: "/srv/docs/notes.md"})
//				})
//		})
//
// A refusal is a [*Refusal], whose text is written for the model: pass it on as the
// tool's result. Where a framework owns the control flow, use [Host.Start] and the
// methods of [Grant], which the three functions above are built on.
//
// Arguments and results are converted with encoding/json. A []byte is taken as text.
package vicar
