package trtfile

import (
	"slices"
	"strings"
)

// maxErrors is how many of a log's errors are kept. The first ones name the cause, and the rest follow from it.
const maxErrors = 5

// An errorList gathers a log's errors, without the node that the ONNX parser prints among them.
type errorList struct {
	messages []string
	inNode   bool
	// isOpen is set after an error that ends in a colon, whose reason is on the next line.
	isOpen bool
}

// read reports whether the line was part of an error.
func (e *errorList) read(line logLine) bool {
	wasOpen := e.isOpen
	e.isOpen = false
	switch {
	case line.level == 0 && wasOpen:
		e.messages[len(e.messages)-1] += " " + line.text
	case line.level != 'E' && line.level != 'F':
		e.inNode = e.inNode && line.level == 0
		return false
	case strings.Contains(line.text, "--- Begin node ---"):
		e.inNode = true
	case strings.Contains(line.text, "--- End node ---"):
		e.inNode = false
	case !e.inNode:
		e.add(line.text)
	}
	return true
}

func (e *errorList) add(message string) {
	if message == "" || len(e.messages) == maxErrors || slices.Contains(e.messages, message) {
		return
	}
	e.messages = append(e.messages, message)
	e.isOpen = strings.HasSuffix(message, ":")
}
