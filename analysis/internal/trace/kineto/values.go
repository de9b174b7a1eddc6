package kineto

import (
	"bytes"
	"encoding/json"
	"hash/crc32"
	"math"
	"math/big"
	"slices"
	"strconv"
)

const (
	// maxMicroseconds keeps a time in nanoseconds, and the sum of two, inside an int64.
	maxMicroseconds = 4e15
	// exactMicroseconds is as far as a float64 holds every nanosecond.
	exactMicroseconds = 1e12
	// maxNumberLength is more digits than any writer uses.
	maxNumberLength = 64
)

// nanoseconds reads microseconds digit by digit: a float64 cannot hold the fraction of a calendar time.
func nanoseconds(text []byte) (ns int64, ok bool) {
	whole := text
	fraction := []byte(nil)
	if point := bytes.IndexByte(text, '.'); point >= 0 {
		whole = text[:point]
		fraction = text[point+1:]
	}
	ns, ok = digits(whole)
	if ok && ns < maxMicroseconds && !slices.ContainsFunc(fraction, func(b byte) bool { return b < '0' || b > '9' }) {
		places := [4]byte{'0', '0', '0', '0'}
		copy(places[:], fraction)
		tenths, _ := digits(places[:])
		return ns*1000 + (tenths+5)/10, true
	}
	value, err := strconv.ParseFloat(string(text), 64)
	if err != nil || math.IsNaN(value) || math.Abs(value) >= maxMicroseconds {
		return 0, false
	}
	if value > exactMicroseconds && len(text) <= maxNumberLength {
		if exact, ok := new(big.Float).SetPrec(96).SetString(string(text)); ok {
			ns, _ = exact.Add(exact.Mul(exact, big.NewFloat(1000)), big.NewFloat(0.5)).Int64()
			return ns, true
		}
	}
	return int64(math.Round(value * 1000)), true
}

func digits(text []byte) (value int64, ok bool) {
	for _, b := range text {
		if b < '0' || b > '9' {
			return 0, false
		}
		value = value*10 + int64(b-'0')
	}
	return value, len(text) > 0 && len(text) <= 18
}

// count reads a whole number that is not negative, also when a tool has saved it as 7.0 or 1e6.
func count(text []byte) (value int64, ok bool) {
	value, ok = digits(text)
	if ok {
		return value, true
	}
	number, err := strconv.ParseFloat(string(text), 64)
	if err != nil || math.IsNaN(number) || number < 0 || number > maxMicroseconds {
		return 0, false
	}
	return int64(number), true
}

// identity reads a process or thread id. One that is a name, such as "stream 7", becomes a negative number.
func identity(text []byte) int64 {
	if value, ok := digits(text); ok {
		return value
	}
	return -1 - int64(crc32.ChecksumIEEE(text))
}

// unescaped leaves a string as it is if its escapes are not JSON's, as in a Windows path that was written raw.
func unescaped(text []byte) []byte {
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	var plain string
	if json.Unmarshal([]byte(`"`+string(text)+`"`), &plain) != nil {
		return text
	}
	return []byte(plain)
}
