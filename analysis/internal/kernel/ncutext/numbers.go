package ncutext

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// A style is a set of decimal marks. ncu formats numbers by the user's locale, even in CSV.
type style uint8

const (
	noStyle      style = 0
	decimalPoint style = 1
	decimalComma style = 2
)

func (s style) settled() bool { return s == decimalPoint || s == decimalComma }

// numeral is a printed number taken apart.
type numeral struct {
	negative bool
	groups   []string // the runs of digits
	marks    []rune   // what lies between them: '.', ',' or ' ' for any mark that only ever groups
	exponent int
	hasPower bool
}

// groupMarks are spaces and apostrophes of every width. U+FFFD stands for a byte that is not UTF-8:
// a no-break space in a legacy code page, or one that C++ cut down to its first byte.
const groupMarks = " '\u00a0\u202f\u2009\u2019\u066c\ufffd"

func splitNumeral(text string) (n numeral, ok bool) {
	text = strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(text), "%"))
	text, n.negative = strings.CutPrefix(text, "-")
	if !n.negative {
		text = strings.TrimPrefix(text, "+")
	}
	if at := strings.IndexAny(text, "eE"); at > 0 {
		power, err := strconv.ParseInt(text[at+1:], 10, 16)
		if err != nil {
			return n, false
		}
		text = text[:at]
		n.exponent = int(power)
		n.hasPower = true
	}
	for {
		digits := len(text) - len(strings.TrimLeft(text, "0123456789"))
		if digits == 0 {
			return n, false
		}
		n.groups = append(n.groups, text[:digits])
		if digits == len(text) {
			return n, true
		}
		mark, size := utf8.DecodeRuneInString(text[digits:])
		switch {
		case mark == '\u066b': // the Arabic decimal mark
			mark = '.'
		case strings.ContainsRune(groupMarks, mark):
			mark = ' '
		case mark != '.' && mark != ',':
			return n, false
		}
		n.marks = append(n.marks, mark)
		text = text[digits+size:]
	}
}

// read returns the digits before and after the decimal mark, if the numeral is well formed in that style.
func (n numeral) read(locale style) (whole, fraction string, ok bool) {
	decimalMark := '.'
	if locale == decimalComma {
		decimalMark = ','
	}
	groups := n.groups
	marks := n.marks
	if last := len(marks) - 1; last >= 0 && marks[last] == decimalMark {
		groups, marks, fraction = groups[:last+1], marks[:last], groups[last+1]
	}
	if len(marks) == 0 {
		return groups[0], fraction, true
	}
	// Groups have three digits, or two before the last in India, or four in parts of East Asia.
	width := len(groups[len(groups)-1])
	if n.hasPower || groups[0][0] == '0' || len(groups[0]) > width || (width != 3 && (width != 4 || (len(marks) == 1 && fraction == ""))) {
		return "", "", false
	}
	for i, mark := range marks {
		if size := len(groups[i+1]); mark == decimalMark || mark != marks[0] || (size != width && (size != 2 || width != 3)) {
			return "", "", false
		}
	}
	return strings.Join(groups, ""), fraction, true
}

// styles is the set of styles in which the numeral is well formed.
func (n numeral) styles() (possible style) {
	for _, locale := range []style{decimalPoint, decimalComma} {
		if _, _, ok := n.read(locale); ok {
			possible |= locale
		}
	}
	return possible
}

// styleShownBy returns the style if only one can have printed text.
func styleShownBy(text string) style {
	if n, ok := splitNumeral(text); ok && n.styles().settled() {
		return n.styles()
	}
	return noStyle
}

// isAmbiguous reports whether text, such as "6,336", is one number in one style and another in the other.
func isAmbiguous(text string) bool {
	if !strings.ContainsAny(text, ".,") {
		return false
	}
	n, ok := splitNumeral(text)
	return ok && n.styles() == decimalPoint|decimalComma
}

// styleReading is the style in which an ambiguous number's mark is, or is not, the decimal mark.
func styleReading(text string, asDecimal bool) style {
	if strings.Contains(text, ",") == asDecimal {
		return decimalComma
	}
	return decimalPoint
}

// parseNumber reads text times ten to the exponent. locale only decides between readings that are both well formed.
func parseNumber(text string, locale style, exponent int) (float64, bool) {
	n, ok := splitNumeral(text)
	if !ok {
		return 0, false
	}
	if possible := n.styles(); possible.settled() {
		locale = possible
	}
	whole, fraction, ok := n.read(locale)
	if !ok {
		return 0, false
	}
	// Scaling in decimal keeps 8.192 Kbyte at exactly 8192.
	value, err := strconv.ParseFloat(whole+"."+fraction+"e"+strconv.Itoa(n.exponent+exponent), 64)
	if n.negative {
		value = -value
	}
	return value, err == nil
}

// parseCount reads a whole number that may have its thousands marked.
func parseCount(text string) (int, bool) {
	n, ok := splitNumeral(text)
	if !ok || n.negative || n.hasPower {
		return 0, false
	}
	for _, locale := range []style{decimalPoint, decimalComma} {
		if whole, fraction, ok := n.read(locale); ok && fraction == "" {
			count, err := strconv.Atoi(whole)
			return count, err == nil
		}
	}
	// A spreadsheet or a data frame may have saved 3 as "3.0".
	if len(n.groups) == 2 && n.marks[0] != ' ' && strings.Trim(n.groups[1], "0") == "" {
		count, err := strconv.Atoi(n.groups[0])
		return count, err == nil
	}
	return 0, false
}

// parseDecimal reads a number that is too small to have thousands, such as a rule's speedup.
func parseDecimal(text string) (float64, bool) {
	return parseNumber(text, styleReading(text, true), 0)
}
