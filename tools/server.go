package tools

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"log/slog"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"gpudiag/internal/guard"
	"gpudiag/internal/progress"
	"gpudiag/internal/version"
)

const (
	// workers is well above mcp-go's 5, so that captures waiting their turn do not hold up the reading tools.
	workers = 64
	// queuedCalls is mcp-go's maximum. Past it the read loop runs calls itself and stops seeing cancellations.
	queuedCalls = 10_000
	// progressInterval keeps notifications from filling mcp-go's queue of 100.
	progressInterval = 250 * time.Millisecond
)

// serve speaks MCP until stdin ends or ctx is cancelled. Either cancels the calls in flight and waits for them.
func serve(ctx context.Context, tools []tool, instructions string, stdin io.Reader, stdout, stderr io.Writer) error {
	mcpServer, err := newServer(tools, instructions)
	if err != nil {
		return err
	}
	// ServeStdio would handle signals itself, and miss SIGHUP.
	stdio := server.NewStdioServer(mcpServer)
	stdio.SetErrorLogger(log.New(stderr, "gpudiag: ", log.LstdFlags))
	server.WithWorkerPoolSize(workers)(stdio)
	server.WithQueueSize(queuedCalls)(stdio)
	if err := stdio.Listen(ctx, stdin, stdout); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func newServer(tools []tool, instructions string) (*server.MCPServer, error) {
	hooks, shared := &server.Hooks{}, newDesk()
	mcpServer := server.NewMCPServer("gpudiag", version.Number, server.WithToolCapabilities(false), server.WithInstructions(instructions), server.WithHooks(hooks))
	for _, t := range tools {
		mcpServer.AddTool(mcp.Tool{Name: t.name}, t.handler(shared))
	}
	// Making every schema takes longer than the rest of start-up together, and only the list needs them.
	describe := sync.OnceValue(func() error {
		for _, t := range tools {
			definition, err := t.definition()
			if err != nil {
				return err
			}
			mcpServer.AddTool(definition, t.handler(shared))
		}
		return nil
	})
	hooks.AddBeforeListTools(func(context.Context, any, *mcp.ListToolsRequest) { // the types are mcp-go's
		if err := guard.Do(describe); err != nil {
			slog.Error("the tools could not be described", "error", err)
		}
	})
	return mcpServer, addSkills(mcpServer)
}

func (t tool) definition() (mcp.Tool, error) {
	input, inputErr := json.Marshal(t.inputSchema())
	output, outputErr := json.Marshal(t.outputSchema())
	runsAnything := t.effects == runsUsersProgram
	return mcp.Tool{
		Name: t.name, Description: t.description, RawInputSchema: input, RawOutputSchema: output,
		// A hint that is left out means "destructive, open world", so all four are always set.
		Annotations: mcp.ToolAnnotation{
			Title: t.title, ReadOnlyHint: new(t.effects == readsFiles), DestructiveHint: &runsAnything,
			IdempotentHint: new(!runsAnything && t.effects != addsFiles), OpenWorldHint: &runsAnything,
		},
	}, errors.Join(inputErr, outputErr)
}

// handler never returns a Go error, which would reach the client as a protocol error that its model does not see.
func (t tool) handler(shared *desk) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if meta := request.Params.Meta; meta != nil && meta.ProgressToken != nil {
			ctx = progress.WithListener(ctx, notifier(ctx, meta.ProgressToken))
		}
		sent, err := json.Marshal(request.GetRawArguments())
		if err != nil {
			sent = json.RawMessage(`"unreadable"`) // refused below, like any arguments that are not an object
		}
		encoded, err := shared.answer(ctx, t, sent)
		if err != nil {
			return mcp.NewToolResultError(err.Error()), nil
		}
		// Some clients show their model only the structured content and others only the text, so each is complete.
		return &mcp.CallToolResult{Content: []mcp.Content{mcp.NewTextContent(string(encoded))}, RawStructuredContent: encoded}, nil
	}
}

// notifier sends status lines as progress notifications, whose count must rise.
func notifier(ctx context.Context, token mcp.ProgressToken) func(status string) {
	var lock sync.Mutex
	var sent int
	var last time.Time
	return func(status string) {
		lock.Lock()
		defer lock.Unlock()
		if time.Since(last) < progressInterval {
			return
		}
		sent, last = sent+1, time.Now()
		parameters := map[string]any{"progressToken": token, "progress": sent, "message": status} // the type is mcp-go's
		if err := server.ServerFromContext(ctx).SendNotificationToClient(ctx, "notifications/progress", parameters); err != nil {
			slog.Warn("a progress notification was not sent", "error", err)
		}
	}
}
