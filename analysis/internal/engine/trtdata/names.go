package trtdata

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const optProfileMark = " [profile "

var (
	optProfileMarker = regexp.MustCompile(` \[profile (\d{1,6})\]`)
	// fusionSeparators are what TensorRT puts between the names of fused nodes.
	fusionSeparators = strings.NewReplacer(" + ", "\x00", " || ", "\x00", "+", "\x00", ", ", "\x00", "PWN(", "")
	// generatedPrefixes start the names of weights, and of layers that the parser or the builder added.
	generatedPrefixes = []string{
		"(Unnamed Layer", "onnx::", "ONNXTRT_", "reshape_after_", "reshape_before_", "copied_squeeze_",
		"squeeze_after_", "unsqueeze_node_", "shuffle_between_", "__my", "_gemm_mha", "dummy_shape_call",
		"entry^bb", "[trainStation",
	}
	weightSuffixes = []string{".weight", ".bias", ".running_mean", ".running_var", "_output_0"}
)

func optProfileIn(name string) int {
	if !strings.Contains(name, optProfileMark) {
		return 0
	}
	if match := optProfileMarker.FindStringSubmatch(name); match != nil {
		index, _ := strconv.Atoi(match[1]) // at most six digits
		return index
	}
	return 0
}

func withoutOptProfile(name string) string {
	if !strings.Contains(name, optProfileMark) {
		return name
	}
	return optProfileMarker.ReplaceAllString(name, "")
}

// cutRegion splits the _myl<region>_<index> off the name of a compiler kernel.
func cutRegion(name string) (stem, region string) {
	at := strings.LastIndex(name, "_myl")
	if at < 0 {
		return name, ""
	}
	region, index, _ := strings.Cut(name[at+len("_myl"):], "_")
	if !isNumber(region) || !isNumber(index) {
		return name, ""
	}
	return name[:at], region
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func (l *Layer) region() string {
	_, region := cutRegion(l.Name)
	return region
}

// Stem is the name without the numbers that change from build to build.
func (l *Layer) Stem() string {
	stem, _ := cutRegion(withoutOptProfile(l.Name))
	return stem
}

func isNamedAsReformat(name string) bool {
	return strings.HasPrefix(name, "Reformatting CopyNode") || strings.Contains(name, " reformatter ") ||
		strings.HasSuffix(name, " to nvm") || strings.HasSuffix(name, " from nvm")
}

func isNamedAsRegion(name string) bool {
	name = withoutOptProfile(name)
	return strings.HasPrefix(name, "{") && strings.HasSuffix(name, "}")
}

// RegionEnds are the first and last node of an opaque region, which is all that its name gives.
func (l *Layer) RegionEnds() (first, last string, ok bool) {
	inner, ok := strings.CutPrefix(withoutOptProfile(l.Name), "{ForeignNode[")
	if !ok {
		return "", "", false
	}
	first, last, several := strings.Cut(strings.TrimSuffix(inner, "]}"), "...")
	if !several {
		last = first
	}
	return first, last, true
}

// nodesInName reads the source nodes out of a layer's name.
// A reformat's name gives its neighbour's, and a region's just two of many.
func nodesInName(name string) (nodes []string) {
	if isNamedAsReformat(name) || isNamedAsRegion(name) {
		return nil
	}
	stem, _ := cutRegion(withoutOptProfile(name))
	for part := range strings.SplitSeq(fusionSeparators.Replace(stem), "\x00") {
		for strings.HasSuffix(part, ")") && strings.Count(part, ")") > strings.Count(part, "(") {
			part = strings.TrimRight(part, ")") // these closed a PWN(
		}
		if IsModelNode(part) {
			nodes = append(nodes, part)
		}
	}
	return nodes
}

// IsModelNode tells a node of the user's model from a weight or a layer that TensorRT added.
func IsModelNode(name string) bool {
	isPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	isSuffix := func(suffix string) bool { return strings.HasSuffix(name, suffix) }
	return name != "" && !slices.ContainsFunc(generatedPrefixes, isPrefix) &&
		!slices.ContainsFunc(weightSuffixes, isSuffix)
}

// NodesInMetadata lists the names in "[ONNX Layer: a][ONNX Layer: b]", whichever separator stands between them.
func NodesInMetadata(metadata string) (nodes []string) {
	parts := strings.Split(metadata, "[ONNX Layer: ")
	seen := make(map[string]bool, len(parts))
	for _, part := range parts[1:] {
		part, _, _ = strings.Cut(strings.ReplaceAll(part, "\x1f", "\x1e"), "\x1e")
		if end := strings.LastIndexByte(part, ']'); end > 0 && !seen[part[:end]] {
			nodes = append(nodes, part[:end])
			seen[part[:end]] = true
		}
	}
	return nodes
}

// Operator is the operator that an exporter put in a node's name, in lower case: conv for /layer1/Conv_2.
func Operator(node string) string {
	node = strings.TrimRight(node, "]")
	word := strings.TrimPrefix(node[strings.LastIndexByte(node, '/')+1:], "node_")
	return strings.ToLower(strings.TrimRight(word, "_0123456789"))
}

// IsQDQNode reports whether a node only quantises or dequantises.
func IsQDQNode(node string) bool { return strings.HasSuffix(Operator(node), "quantizelinear") }

// KernelOps splits the name of a generated kernel into its operations: Add and Relu for __myl_AddRelu_myl2_7.
func (l *Layer) KernelOps() (ops []string) {
	names, ok := strings.CutPrefix(l.Name, "__myl_")
	if !ok {
		return nil
	}
	names, _, _ = strings.Cut(names, "_")
	start := 0
	for i := 1; i <= len(names); i++ {
		if i == len(names) || (names[i] >= 'A' && names[i] <= 'Z') {
			ops = append(ops, names[start:i])
			start = i
		}
	}
	return ops
}
