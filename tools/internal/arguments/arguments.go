// Package arguments makes what a client sent fit a tool's schema, or says why it cannot.
// mcp-go's own validation runs before any coercion could, and applies no defaults.
package arguments

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/invopop/jsonschema"

	"gpudiag/analysis"
)

// maxEcho is how much of a bad value an error repeats.
const maxEcho = 80

// Normalize coerces the arguments to the schema's types, validates them and adds the defaults.
func Normalize(schema *jsonschema.Schema, sent json.RawMessage) (json.RawMessage, error) {
	if isUnset(sent, schema) {
		sent = json.RawMessage("{}")
	}
	return coerce(schema, sent, "")
}

// coerce handles one value. path names it in errors, and is empty at the root.
func coerce(schema *jsonschema.Schema, sent json.RawMessage, path string) (json.RawMessage, error) {
	switch schema.Type {
	case "object":
		if schema.Properties == nil {
			return coerceStringMap(sent, path)
		}
		return coerceObject(schema, sent, path)
	case "array":
		return coerceArray(schema, sent, path)
	case "string":
		return coerceString(schema, sent, path)
	case "boolean":
		return coerceBoolean(sent, path)
	default:
		return coerceNumber(schema, sent, path)
	}
}

func coerceObject(schema *jsonschema.Schema, sent json.RawMessage, path string) (json.RawMessage, error) {
	var given map[string]json.RawMessage
	prefix := strings.TrimPrefix(path+".", ".")
	names := slices.Collect(schema.Properties.KeysFromOldest())
	if json.Unmarshal(unquoted(sent), &given) != nil {
		var err error
		given, err = fieldsFromWords(sent, path, names)
		if err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(names, name) {
			return nil, analysis.Errorf(analysis.InvalidArgument,
				"there is no argument %s. Use these: %s.",
				echo(fmt.Appendf(nil, "%q", prefix+name)), strings.Join(names, ", "))
		}
	}
	fields := map[string]json.RawMessage{}
	for name, property := range schema.Properties.FromOldest() {
		var err error
		switch value := given[name]; {
		case !isUnset(value, property):
			fields[name], err = coerce(property, value, prefix+name)
		case slices.Contains(schema.Required, name):
			err = analysis.Errorf(analysis.InvalidArgument,
				"%s is required. Pass it: %s", prefix+name, property.Description)
		case property.Default != nil:
			fields[name], err = json.Marshal(property.Default)
		}
		if err != nil {
			return nil, err
		}
	}
	return json.Marshal(fields)
}

// fieldsFromWords reads a nested object in the form that a command line gives: NAME=VALUE, or a list of such words.
func fieldsFromWords(sent json.RawMessage, path string, names []string) (map[string]json.RawMessage, error) {
	if path == "" {
		return nil, wrong(path, "an object", sent)
	}
	notAnObject := wrong(path, fmt.Sprintf(`an object such as {"%s":…}, or on a command line %[1]s=…`, names[0]), sent)
	words, ok := wordsOf(sent)
	if !ok {
		return nil, notAnObject
	}
	fields := map[string]json.RawMessage{}
	for _, word := range words {
		name, value, ok := strings.Cut(word, "=")
		if !ok || strings.ContainsAny(name, `{"`) { // the second is JSON with a mistake in it
			return nil, notAnObject
		}
		name = strings.ReplaceAll(name, "-", "_")
		if fields[name] != nil {
			return nil, analysis.Errorf(analysis.InvalidArgument,
				"%s is given twice. Give it once, as JSON if it has several values.", echo([]byte(path+"."+name)))
		}
		fields[name], _ = json.Marshal(value) // a string always encodes
	}
	return fields, nil
}

// wordsOf takes a list of strings, or one alone.
func wordsOf(sent json.RawMessage) (words []string, ok bool) {
	if json.Unmarshal(unquoted(sent), &words) == nil {
		return words, true
	}
	word, ok := stringOf(sent)
	return []string{word}, ok
}

// coerceStringMap also takes ["NAME=VALUE"], the form that a command line gives.
func coerceStringMap(sent json.RawMessage, path string) (json.RawMessage, error) {
	const wanted = `an object of strings, such as {"NAME":"value"}`
	fields := map[string]json.RawMessage{}
	if json.Unmarshal(unquoted(sent), &fields) == nil {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			value, err := coerceString(&jsonschema.Schema{}, fields[name], path+"."+name)
			if err != nil {
				return nil, err
			}
			fields[name] = value
		}
		return json.Marshal(fields)
	}
	entries, ok := wordsOf(sent)
	if !ok {
		return nil, wrong(path, wanted, sent)
	}
	pairs := map[string]string{}
	for _, entry := range entries {
		name, value, ok := strings.Cut(entry, "=")
		if !ok {
			return nil, wrong(path, wanted, sent)
		}
		pairs[name] = value
	}
	return json.Marshal(pairs)
}

func coerceArray(schema *jsonschema.Schema, sent json.RawMessage, path string) (json.RawMessage, error) {
	var items []json.RawMessage
	if json.Unmarshal(unquoted(sent), &items) != nil {
		// One word can only be one item. Several would need a shell to split them, and there is none.
		word, ok := stringOf(sent)
		if !ok || strings.ContainsAny(word, " \t\n") || strings.HasPrefix(word, "[") {
			return nil, wrong(path, `an array with each word as its own element, such as ["a","b"]`, sent)
		}
		items = []json.RawMessage{sent}
	}
	if schema.MinItems != nil && uint64(len(items)) < *schema.MinItems {
		return nil, wrong(path, fmt.Sprintf("an array of at least %d", *schema.MinItems), sent)
	}
	for i, item := range items {
		var err error
		items[i], err = coerce(schema.Items, item, fmt.Sprintf("%s[%d]", path, i))
		if err != nil {
			return nil, err
		}
	}
	return json.Marshal(items)
}

// isUnset covers how clients spell "no value". An empty string is a value only for a string that may be empty.
func isUnset(sent json.RawMessage, schema *jsonschema.Schema) bool {
	switch string(bytes.TrimSpace(sent)) {
	case "", "null":
		return true
	case `""`:
		return schema.Type != "string" || schema.MinLength != nil || len(schema.Enum) > 0
	case `"null"`:
		return schema.Type != "string"
	}
	return false
}

func stringOf(sent json.RawMessage) (text string, ok bool) {
	ok = bytes.HasPrefix(bytes.TrimSpace(sent), []byte(`"`)) && json.Unmarshal(sent, &text) == nil
	return text, ok
}

// unquoted returns the JSON inside a string, since some clients send every argument as one.
func unquoted(sent json.RawMessage) []byte {
	if text, ok := stringOf(sent); ok {
		return []byte(strings.TrimSpace(text))
	}
	return bytes.TrimSpace(sent)
}

func wrong(path, wanted string, sent json.RawMessage) error {
	if path == "" {
		path = "the arguments"
	}
	return analysis.Errorf(analysis.InvalidArgument, "%s cannot be %s. Pass %s.", path, echo(sent), wanted)
}

func echo(sent []byte) string {
	if characters := bytes.Runes(sent); len(characters) > maxEcho {
		return string(characters[:maxEcho]) + "…"
	}
	return string(sent)
}
