package ncutext

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestNumbersThatShowTheirOwnDecimalMark(t *testing.T) {
	for text, want := range map[string]float64{
		"114,027,438":           114027438,
		"114.027.438":           114027438,
		"114 027 438":           114027438,
		"114\u202f027\u202f438": 114027438,
		"114\xe2027":            114027,
		"114'027.50":            114027.5,
		"11,40,27,438":          114027438,
		"1,1402,7438":           114027438,
		"51.02":                 51.02,
		"51,02":                 51.02,
		"0,125":                 0.125,
		"1234,567":              1234.567,
		"502.786,11":            502786.11,
		"4,963,609.19":          4963609.19,
		"1.2E+09":               1.2e9,
		"1,234e-3":              0.001234,
		"-0.5":                  -0.5,
		"53.42 %":               53.42,
		"3.762850":              3.76285,
	} {
		for _, locale := range []decimalMarks{noMark, decimalPoint, decimalComma} {
			got, ok := parseNumber(text, locale, 0)
			assert.True(t, ok, text)
			assert.Equal(t, want, got, text)
		}
		assert.False(t, isAmbiguous(text), text)
	}
	for _, text := range []string{
		"", "n/a", "0,1,2", "1.2.3", "1,23.456,7", "0x1f", "1e", "1e999", "12 5", "nan", "0-95",
	} {
		_, ok := parseNumber(text, decimalPoint, 0)
		assert.False(t, ok, text)
	}
}

func TestAnyNumberReadsBackInAnyLocale(t *testing.T) {
	type locale struct{ thousands, decimal string }
	locales := []locale{{"", "."}, {",", "."}, {".", ","}, {" ", ","}, {"\u00a0", ","}, {"’", "."}}
	rapid.Check(t, func(t *rapid.T) {
		marks := rapid.SampledFrom(locales).Draw(t, "marks")
		whole := strconv.FormatInt(rapid.Int64Range(0, 1<<50).Draw(t, "whole"), 10)
		fraction := rapid.SampledFrom([]string{"", "07", "500", "000125"}).Draw(t, "fraction")
		text := whole
		for i := len(whole) - 3; i > 0; i -= 3 {
			text = text[:i] + marks.thousands + text[i:]
		}
		text = strings.TrimSuffix(text+marks.decimal+fraction, marks.decimal)
		want, err := strconv.ParseFloat(whole+"."+fraction, 64)
		require.NoError(t, err)

		got, ok := parseNumber(text, markAsDecimal(marks.decimal), 0)
		require.True(t, ok, text)
		require.Equal(t, want, got, text)
	})
}

func TestBaseUnits(t *testing.T) {
	for printed, want := range map[string]string{
		"us":            "ns 3",
		"msecond":       "ns 6",
		"second":        "ns 9",
		"nsecond":       "ns 0",
		"Kbyte":         "byte 3",
		"Tbyte/s":       "byte/s 12",
		"Gbyte/second":  "byte/s 9",
		"Kbyte/block":   "byte/block 3",
		"Ghz":           "hz 9",
		"cycle/nsecond": "hz 9",
		"sector/ms":     "sector/s 3",
		"%/Kbyte":       "%/byte 3",
		"%":             "% 0",
		"SM":            "SM 0",
		"thread":        "thread 0",
		"pass":          "pass 0",
		"":              " 0",
	} {
		unit, exponent := baseUnit(printed)
		assert.Equal(t, want, fmt.Sprint(unit, " ", exponent), printed)
	}
}
