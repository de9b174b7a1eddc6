package analysis

import (
	"context"
	"errors"
	"fmt"
)

// Code says what kind of failure an Error is. Callers may branch on it.
type Code string

// The error codes.
const (
	InvalidArgument   Code = "invalid_argument"
	NotFound          Code = "not_found"
	UnsupportedFormat Code = "unsupported_format"
	Malformed         Code = "malformed"
	TooLarge          Code = "too_large"
	PairMismatch      Code = "pair_mismatch"
	GateWeakened      Code = "gate_weakened"
	ToolMissing       Code = "tool_missing"
	NoDriver          Code = "no_driver"
	PermissionDenied  Code = "permission_denied"
	CountersBusy      Code = "counters_busy"
	NoKernels         Code = "no_kernels"
	ProgramFailed     Code = "program_failed"
	Timeout           Code = "timeout"
	Cancelled         Code = "cancelled"
	Internal          Code = "internal"
)

// Error is a failure that the caller can act on.
type Error struct {
	Code Code
	// Message says what is wrong and where, then what to do about it.
	Message string
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Errorf makes an Error from a format, as fmt.Sprintf does.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Coded returns the Error inside err. A failure that nobody gave a code is a bug, so it becomes Internal.
func Coded(err error) *Error {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return &Error{Code: Timeout, Message: "the call ran out of time. Allow more time and call again."}
	case errors.Is(err, context.Canceled):
		return &Error{
			Code:    Cancelled,
			Message: "the call was cancelled before it finished. Call again if the answer is still wanted.",
		}
	}
	return &Error{
		Code:    Internal,
		Message: err.Error() + ". This is a bug in gpudiag: please report it with the call that caused it.",
	}
}
