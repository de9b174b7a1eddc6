package tools

import (
	"context"
	"encoding/json"
	"errors"
	"io"
)

// mcp-go cancels every call when the input ends, and replies to a call that the client cancelled.
// The two streams here let the server do otherwise.

var (
	// errEndOfInput is the cause of the cancellation that follows the last request.
	errEndOfInput = errors.New("the client's input has ended")
	// errNoReply is what a handler returns for a call that the client cancelled.
	errNoReply = errors.New("the client cancelled this call")
)

// A requestStream cancels the calls with errEndOfInput, just before mcp-go would cancel them with no cause.
type requestStream struct {
	stdin  io.Reader
	cancel context.CancelCauseFunc
	// isInLine is set while the last line has no line end.
	isInLine bool
}

func (r *requestStream) Read(buffer []byte) (int, error) {
	n, err := r.stdin.Read(buffer)
	switch {
	case n > 0:
		r.isInLine = buffer[n-1] != '\n'
		return n, nil // a reader gives its error again
	case !errors.Is(err, io.EOF):
		return 0, err
	case r.isInLine: // mcp-go must take the last request before it sees the cancellation
		r.isInLine = false
		return copy(buffer, "\n"), nil
	}
	r.cancel(errEndOfInput)
	return 0, io.EOF
}

// A replyStream drops the replies that mcp-go makes of errNoReply. Each write is one message.
type replyStream struct {
	stdout io.Writer
}

func (r replyStream) Write(message []byte) (int, error) {
	var reply struct {
		Error struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	if json.Unmarshal(message, &reply) == nil && reply.Error.Message == errNoReply.Error() {
		return len(message), nil
	}
	return r.stdout.Write(message)
}
