package trtfile

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

type valueKind uint8

const (
	missing valueKind = iota
	text
	literal // a number or a boolean
	list
	record
)

// A value is one small piece of a file, such as a layer, from JSON or from the one-line text form.
// TensorRT's keys change their case and their type between versions and layers, which no struct could follow.
type value struct {
	kind  valueKind
	key   string // in the enclosing record
	text  string
	items []value
}

var colourCode = regexp.MustCompile("\x1b\\[[0-9;]*m")

// cleanText undoes what a terminal or a web page does to text that was copied from it.
func cleanText(text string) string {
	if strings.Contains(text, "\x1b") {
		text = colourCode.ReplaceAllString(text, "")
	}
	return strings.Trim(strings.ReplaceAll(text, "\u00a0", " "), " ")
}

// get returns the member with the first of the keys that is there, in any case.
func (v value) get(keys ...string) value {
	if v.kind == record {
		for _, key := range keys {
			for i := range v.items {
				if len(v.items[i].key) == len(key) && strings.EqualFold(v.items[i].key, key) {
					return v.items[i]
				}
			}
		}
	}
	return value{}
}

func (v value) has(keys ...string) bool { return v.get(keys...).kind != missing }

// number is nil unless the value is a finite one.
func (v value) number() *float64 { return parseNumber(v.text) }

func parseNumber(digits string) *float64 {
	if digits == "" {
		return nil
	}
	number, err := strconv.ParseFloat(digits, 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return nil
	}
	return &number
}

// integer is 0 unless the value is one.
func (v value) integer() int64 {
	integer, _ := v.whole()
	return integer
}

// whole also takes 64.0, which a script that saved the file again may have written.
func (v value) whole() (int64, bool) {
	if v.text == "" {
		return 0, false
	}
	integer, err := strconv.ParseInt(strings.TrimSuffix(v.text, ".0"), 10, 64)
	if err != nil {
		return 0, false
	}
	return integer, true
}

func (v value) isSet() bool { return v.text == "1" || v.text == "true" }

// integers is nil unless the value is a list of them.
func (v value) integers() []int64 {
	if v.kind != list {
		return nil
	}
	integers := make([]int64, len(v.items))
	for i, item := range v.items {
		var ok bool
		integers[i], ok = item.whole()
		if !ok {
			return nil
		}
	}
	return integers
}

// numbers is nil unless the value is a list of at least one.
func (v value) numbers() (numbers []float64) {
	if v.kind != list {
		return nil
	}
	for _, item := range v.items {
		number := item.number()
		if number == nil || item.kind != literal {
			return nil
		}
		numbers = append(numbers, *number)
	}
	return numbers
}

// listOf splits a shape such as "1,3,224" or "1x3x224". A vector width after a colon, as in "64:32", is dropped.
func listOf(joined, separator string) value {
	dims := value{kind: list}
	for item := range strings.SplitSeq(joined, separator) {
		item, _, _ = strings.Cut(strings.TrimSpace(item), ":")
		if item != "" {
			dims.items = append(dims.items, value{kind: literal, text: item})
		}
	}
	return dims
}
