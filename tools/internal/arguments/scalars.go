package arguments

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/invopop/jsonschema"
)

// maxInteger is the largest integer that every JSON client holds exactly.
const maxInteger = 1 << 53

// coerceString takes numbers and booleans as they were written: ["./app", 4096] can only mean one thing.
func coerceString(schema *jsonschema.Schema, sent json.RawMessage, path string) (json.RawMessage, error) {
	text, ok := stringOf(sent)
	if !ok {
		text = string(bytes.TrimSpace(sent))
		if text == "null" || strings.ContainsAny(text, "[{") {
			return nil, wrong(path, "a string", sent)
		}
	}
	var choices []string
	for _, choice := range schema.Enum {
		choices = append(choices, fmt.Sprint(choice))
	}
	if len(choices) > 0 && !slices.Contains(choices, text) {
		return nil, wrong(path, "one of: "+strings.Join(choices, ", "), sent)
	}
	return json.Marshal(text)
}

func coerceBoolean(sent json.RawMessage, path string) (json.RawMessage, error) {
	value, err := strconv.ParseBool(string(unquoted(sent)))
	if err != nil {
		return nil, wrong(path, "true or false", sent)
	}
	return json.Marshal(value)
}

func coerceNumber(schema *jsonschema.Schema, sent json.RawMessage, path string) (json.RawMessage, error) {
	wanted := "a number"
	isInteger := schema.Type == "integer"
	if isInteger {
		wanted = "a whole number"
	}
	least := math.Inf(-1)
	most := math.Inf(1)
	if bound, err := schema.Minimum.Float64(); err == nil {
		least = bound
		wanted += " from " + schema.Minimum.String()
	}
	if bound, err := schema.Maximum.Float64(); err == nil {
		most = bound
		wanted += " up to " + schema.Maximum.String()
	}
	value, err := strconv.ParseFloat(string(unquoted(sent)), 64)
	isInRange := !math.IsInf(value, 0) && value >= least && value <= most // which NaN never is
	isWhole := value == math.Trunc(value) && math.Abs(value) <= maxInteger
	if err != nil || !isInRange || (isInteger && !isWhole) {
		return nil, wrong(path, wanted, sent)
	}
	if isInteger {
		return json.Marshal(int64(value)) // 3.0 passes a schema and then fails to bind to an int
	}
	return json.Marshal(value)
}
