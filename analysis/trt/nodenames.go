package trt

import (
	"slices"
	"strconv"
	"strings"
)

// This file reads module paths in the names of ONNX nodes.
// It runs on every node, where regular expressions took a fifth of an analysis.

// maxBlockDigits keeps a long number, such as a tensor's id, from being read as a block's.
const maxBlockDigits = 4

// blockLists are the usual names of a transformer's list of blocks.
var blockLists = []string{"layer", "layers", "block", "blocks", "h"}

// blockNumberIn finds the 3 in /encoder/layer.3/MatMul or in blocks_3.mlp.
func blockNumberIn(node string) (number int, found bool) {
	for start := range len(node) {
		if start > 0 && !isPathSeparator(node[start-1]) {
			continue
		}
		for _, list := range blockLists {
			if rest, isList := strings.CutPrefix(node[start:], list); isList {
				if number, found := leadingIndex(rest); found {
					return number, true
				}
			}
		}
	}
	return 0, false
}

func isPathSeparator(c byte) bool { return c == '/' || c == '.' }

// leadingIndex reads the start of ".3/MatMul" or of "_3.mlp".
func leadingIndex(text string) (index int, found bool) {
	if !strings.HasPrefix(text, ".") && !strings.HasPrefix(text, "_") {
		return 0, false
	}
	end := 1
	for end < len(text) && text[end] >= '0' && text[end] <= '9' {
		end++
	}
	digits := text[1:end]
	if end == len(text) || !isPathSeparator(text[end]) || len(digits) > maxBlockDigits {
		return 0, false
	}
	index, err := strconv.Atoi(digits)
	return index, err == nil
}

// projectionIn finds the innermost module that is named as a query, key or value projection, such as to_q, wk or
// value_proj. parent is the path before that name, and role is q, k or v. Both are empty if there is none.
func projectionIn(node string) (parent, role string) {
	for end := strings.LastIndexByte(node, '/'); end > 0; end = strings.LastIndexByte(node[:end], '/') {
		path := withoutProjectionSuffix(node[:end])
		start := strings.LastIndexAny(path, "/._") + 1
		word := strings.TrimPrefix(strings.ToLower(path[start:]), "w")
		if start > 0 && slices.Contains(projectionWords, word) {
			return path[:start], word[:1]
		}
	}
	return "", ""
}

var (
	projectionWords    = []string{"q", "k", "v", "query", "key", "value"}
	projectionSuffixes = []string{"_proj", "_lin", "_linear"}
)

func withoutProjectionSuffix(path string) string {
	for _, suffix := range projectionSuffixes {
		if at := len(path) - len(suffix); at >= 0 && strings.EqualFold(path[at:], suffix) {
			return path[:at]
		}
	}
	return path
}
