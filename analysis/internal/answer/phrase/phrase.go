// Package phrase formats the numbers, names and commands that go into answers.
package phrase

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Round keeps four significant digits of a derived figure, and every digit before the point.
func Round(value float64) float64 {
	if math.Abs(value) >= 1000 {
		return math.Round(value)
	}
	return RoundTo(value, 4)
}

// RoundTo keeps so many significant digits.
func RoundTo(value float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', digits, 64), 64)
	return rounded
}

// Percent writes a percentage for a sentence. A small share never reads as 0.
func Percent(value float64) string {
	const roundsToZero = 0.05
	if value > 0 && value < roundsToZero {
		return "under 0.1%"
	}
	return strconv.FormatFloat(value, 'f', 1, 64) + "%"
}

// Duration writes nanoseconds in the unit that a person would choose.
func Duration(ns float64) string {
	switch {
	case ns >= float64(time.Second):
		return Number(ns/float64(time.Second)) + " s"
	case ns >= float64(time.Millisecond):
		return Number(ns/float64(time.Millisecond)) + " ms"
	}
	return Number(ns/float64(time.Microsecond)) + " us"
}

// Number writes a rounded figure without an exponent.
func Number(value float64) string {
	return strconv.FormatFloat(Round(value), 'f', -1, 64)
}

// Count writes "1 launch" or "2 launches".
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// List joins up to most items and counts the rest.
func List(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, "; ")
	}
	return fmt.Sprintf("%s; and %d more", strings.Join(items[:most], "; "), len(items)-most)
}

// Shorten makes text from a user's file one printable line of at most most characters.
func Shorten(text string, most int) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	line := strings.ToValidUTF8(strings.Join(words, " "), "?")
	if utf8.RuneCountInString(line) <= most {
		return line
	}
	return string([]rune(line)[:most-1]) + "…"
}

// ShellLine writes an argv so that a POSIX shell reads it back unchanged.
func ShellLine(argv ...string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = word
		if word == "" || strings.ContainsFunc(word, needsQuotes) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

func needsQuotes(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-./:,+@%=", r)
}

// PathEnd returns the end of a path with forward slashes: its name and count-1 folders.
func PathEnd(path string, count int) string {
	start := len(path)
	for range count {
		start = strings.LastIndexByte(path[:start], '/')
		if start < 0 {
			return path
		}
	}
	return path[start+1:]
}

// Abridge is Shorten for a name whose end says as much as its start: it drops the middle.
func Abridge(name string, most int) string {
	characters := []rune(Shorten(name, math.MaxInt))
	if len(characters) <= most {
		return string(characters)
	}
	head := most / 2
	tail := most - head - 1
	return string(characters[:head]) + "…" + string(characters[len(characters)-tail:])
}

// Capitalize starts a clause as a sentence.
func Capitalize(text string) string {
	if text == "" || text[0] < 'a' || text[0] > 'z' {
		return text
	}
	return string(text[0]-'a'+'A') + text[1:]
}

// Series joins items as "a, b and c".
func Series(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}
