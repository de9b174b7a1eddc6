package ncutext

import "strings"

// timeUnits gives each spelling's power of ten in seconds.
var timeUnits = map[string]int{
	"ns": -9, "nsecond": -9,
	"us": -6, "usecond": -6, "µs": -6, "μs": -6,
	"ms": -3, "msecond": -3,
	"s": 0, "second": 0,
}

// prefixes are decimal: ncu prints 8192 bytes as 8.192 Kbyte.
var prefixes = map[byte]int{'k': 3, 'm': 6, 'g': 9, 't': 12, 'p': 15}

// baseUnit returns the unit in which a binary report stores the value, and the power of ten that converts to it.
func baseUnit(printed string) (unit string, exponent int) {
	numerator, denominator, isRate := strings.Cut(strings.ToLower(printed), "/")
	if seconds, isTime := timeUnits[numerator]; isTime && !isRate {
		return "ns", seconds - timeUnits["ns"]
	}
	numerator, exponent = unscaled(numerator)
	if !isRate {
		if exponent == 0 {
			return printed, 0
		}
		return numerator, exponent
	}
	if seconds, isTime := timeUnits[denominator]; isTime {
		if numerator == "cycle" {
			return "hz", exponent - seconds
		}
		return numerator + "/s", exponent - seconds
	}
	// ncu prints 2614 %/byte as 2.61 %/Kbyte: the prefix scales the value, whichever side it is on.
	denominator, denominatorExponent := unscaled(denominator)
	return numerator + "/" + denominator, exponent + denominatorExponent
}

// unscaled takes the prefix off a unit that ncu scales.
func unscaled(unit string) (string, int) {
	if unit == "" {
		return "", 0
	}
	exponent, hasPrefix := prefixes[unit[0]]
	if base := unit[1:]; hasPrefix && (base == "byte" || base == "hz") {
		return base, exponent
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
	isRate := strings.Contains(word, "/") && word == strings.ToLower(word)
	return exponent != 0 || isRate
}
