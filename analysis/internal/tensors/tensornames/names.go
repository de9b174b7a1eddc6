// Package tensornames pairs the names that two programs gave to the same tensors.
package tensornames

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// stepPrefix is "step_03/", maybe below other keys, or the "step_03_" that a file-safe name makes of it.
var stepPrefix = regexp.MustCompile(`(?s)^(?:(.*?/)?step_(\d{1,9})/|step_(\d{1,9})_)(.+)$`)

// CutStep takes the step out of a name.
func CutStep(key string) (name string, step int, found bool) {
	if !strings.Contains(key, "step_") {
		return key, 0, false
	}
	parts := stepPrefix.FindStringSubmatch(key)
	if parts == nil {
		return key, 0, false
	}
	step, _ = strconv.Atoi(parts[2] + parts[3]) // nine digits always parse
	return parts[1] + parts[4], step, true
}

// IsStep reports whether a file's or a folder's name is a step's and nothing else.
func IsStep(name string) bool {
	rest, _, found := CutStep(name + "/x")
	return found && rest == "x"
}

// separators are the only punctuation that FileSafe keeps.
const separators = "._-,"

// FileSafe is a name as trtexec writes it into a file's name.
func FileSafe(name string) string {
	safe := []byte(name)
	for i, b := range safe {
		if !isLetter(b) && !isDigit(b) && strings.IndexByte(separators, b) < 0 {
			safe[i] = '_'
		}
	}
	return string(safe)
}

// CompareNatural orders names as a person would: layer.2 before layer.10.
func CompareNatural(a, b string) int {
	restA := a
	restB := b
	for restA != "" && restB != "" {
		digitsA := leadingDigits(restA)
		digitsB := leadingDigits(restB)
		order := cmp.Compare(restA[0], restB[0])
		if digitsA > 0 && digitsB > 0 {
			order = compareNumbers(restA[:digitsA], restB[:digitsB])
		}
		if order != 0 {
			return order
		}
		restA = restA[max(digitsA, 1):]
		restB = restB[max(digitsB, 1):]
	}
	return cmp.Or(cmp.Compare(len(restA), len(restB)), cmp.Compare(a, b))
}

// compareNumbers takes digits of any length.
func compareNumbers(a, b string) int {
	a = strings.TrimLeft(a, "0")
	b = strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

func isLetter(b byte) bool { return (b >= 'a' && b <= 'z') || (b >= 'A' && b <= 'Z') }

func leadingDigits(text string) (count int) {
	for count < len(text) && isDigit(text[count]) {
		count++
	}
	return count
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

// WithoutDigits is what the names of one tensor in different layers have in common.
func WithoutDigits(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= '0' && r <= '9' {
			return -1
		}
		return r
	}, name)
}
