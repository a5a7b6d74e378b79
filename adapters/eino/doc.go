// Package vicareino guards agents that are built with Eino.
//
// Make each agent with [NewAgent] and each sub-agent tool with [AgentTool], and run them inside [Run]:
//
//	reader, err := vicareino.NewAgent(ctx, &adk.ChatModelAgentConfig{Name: "reader", …})
//	…
//	answer, err := vicareino.Run(ctx, host, vicar.Task{Agent: "reader", Text: request},
//		func(ctx context.Context, task string) (string, error) {
//			return vicareino.Answer(runner.Query(ctx, task))
//		})
//
// For a graph of your own or a ReAct agent, [GuardTools] guards a tools node.
package vicareino
