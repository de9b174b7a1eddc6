// Package lazy puts off work that most calls never need, since every subcommand pays for all of start-up.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles a pattern on its first use. A test compiles every one in the source.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
