// Package guard turns panics into errors. Clients do not restart a crashed stdio server,
// so every call and every goroutine of the product starts here.
package guard

import (
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
)

// Do runs work and returns a panic in it as an error. The stack goes to the log.
func Do(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("recovered from a panic", "cause", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return work()
}

// Go runs work in a goroutine. The channel receives its result and never blocks it.
func Go(work func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- Do(work) }()
	return done
}

// All runs the jobs side by side, waits for all of them, and returns the first one's error in argument order.
func All(jobs ...func() error) error {
	failures := make([]error, len(jobs))
	var running sync.WaitGroup
	for i, job := range jobs {
		running.Go(func() { failures[i] = Do(job) })
	}
	running.Wait()
	for _, err := range failures {
		if err != nil {
			return err
		}
	}
	return nil
}
