package ncutext

import "strings"

// timeUnits gives each spelling's power of ten in seconds.
var timeUnits = map[string]int{
	"ns": -9, "nsecond": -9, "us": -6, "µs": -6, "μs": -6, "usecond": -6, "ms": -3, "msecond": -3, "s": 0, "second": 0,
}

// prefixes are decimal: ncu prints 8192 bytes as 8.192 Kbyte.
var prefixes = map[byte]int{'k': 3, 'm': 6, 'g': 9, 't': 12, 'p': 15}

// baseUnit returns the unit in which a binary report stores the value, and the power of ten that converts to it.
func baseUnit(printed string) (unit string, exponent int) {
	top, bottom, isRate := strings.Cut(strings.ToLower(printed), "/")
	if seconds, isTime := timeUnits[top]; isTime && !isRate {
		return "ns", seconds + 9
	}
	top, exponent = unscaled(top)
	if !isRate {
		if exponent == 0 {
			return printed, 0
		}
		return top, exponent
	}
	if seconds, isTime := timeUnits[bottom]; isTime {
		if top == "cycle" {
			return "hz", exponent - seconds
		}
		return top + "/s", exponent - seconds
	}
	// ncu prints 2614 %/byte as 2.61 %/Kbyte: the prefix scales the value, whichever side it is on.
	bottom, below := unscaled(bottom)
	return top + "/" + bottom, exponent + below
}

func unscaled(unit string) (string, int) {
	if unit == "" {
		return "", 0
	}
	if exponent, ok := prefixes[unit[0]]; ok && (unit[1:] == "byte" || unit[1:] == "hz") {
		return unit[1:], exponent
	}
	return unit, 0
}

// looksLikeUnit tells a unit from a label's last word, in rows that have lost their alignment.
func looksLikeUnit(word string) bool {
	unit, exponent := baseUnit(word)
	switch unit {
	case "%", "ns", "hz", "byte", "cycle", "inst", "warp", "block", "thread", "sector", "request", "branches":
		return true
	}
	return exponent != 0 || (strings.Contains(word, "/") && word == strings.ToLower(word))
}
