package mismatch

import (
	"fmt"
	"regexp"
	"slices"

	"gpudiag/analysis/internal/tensors/gate"
)

// A threshold file names no tensors, so its keys go by these hints. The answer says which tensor each was applied to.
var roleHints = []struct {
	role gate.Role
	name *regexp.Regexp
}{
	{gate.ClassEmbedding, regexp.MustCompile(`(?i)(^|[^a-z])cls([^a-z]|$)`)},
	{gate.VisionEmbedding, regexp.MustCompile(`(?i)(vision|image|visual).?(embed|feature|output)`)},
	{gate.Latent, regexp.MustCompile(`(?i)latent`)},
	{gate.Logits, regexp.MustCompile(`(?i)logit|lm_head`)},
	{gate.HiddenState, regexp.MustCompile(`(?i)hidden`)},
}

// assignRoles gives each role to the last float tensor that its hint fits, at every step.
func (c *comparison) assignRoles() {
	var floats []*boundary // one for each name
	seen := map[string]bool{}
	for _, b := range c.boundaries {
		if !seen[b.name] && !b.Reference.DType.Integer() {
			floats = append(floats, b)
			seen[b.name] = true
		}
	}
	c.holders = map[gate.Role]string{}
	for _, b := range floats {
		for _, hint := range roleHints {
			if hint.name.MatchString(b.name) {
				c.holders[hint.role] = b.name
				break
			}
		}
	}
	if name := c.argmaxInput(); name != "" && c.holders[gate.Logits] == "" {
		c.holders[gate.Logits] = name
	}
	if len(floats) == 1 && len(c.holders) == 0 {
		c.assignOnlyTensor(floats[0])
	}
	outputs := map[string]bool{}
	if c.graph != nil {
		for _, name := range c.graph.Outputs {
			outputs[c.referenceNames[name]] = true
		}
	}
	for _, b := range c.boundaries {
		b.roles = gate.Any | gate.Layer
		if c.graph == nil || outputs[b.name] {
			b.roles |= gate.Output
		}
		for role, name := range c.holders {
			if name == b.name {
				b.roles |= role
			}
		}
		if b.roles&gate.Logits != 0 {
			b.roles &^= gate.Layer
		}
	}
}

// argmaxInput is the reference's name for what the model's last ArgMax reads.
func (c *comparison) argmaxInput() (name string) {
	if c.graph != nil {
		for _, node := range c.graph.Nodes {
			if node.Op == "ArgMax" && len(node.Inputs) > 0 {
				name = c.referenceNames[node.Inputs[0]]
			}
		}
	}
	return name
}

// assignOnlyTensor takes a lone tensor with an unhelpful name for the most particular thing that the gate asks about.
func (c *comparison) assignOnlyTensor(only *boundary) {
	isVector := only.Reference.Shape.Count() == only.Reference.Shape.Row()
	for _, role := range []gate.Role{gate.ClassEmbedding, gate.HiddenState, gate.VisionEmbedding, gate.Latent, gate.Logits} {
		asked := slices.ContainsFunc(c.gate.Thresholds, func(t gate.Threshold) bool { return t.Checkable() && t.Role() == role })
		if asked && (role != gate.ClassEmbedding || isVector) {
			c.holders[role] = only.name
			c.warn(fmt.Sprintf("%s, the only float tensor, was taken for %v. If it is something else, name it so in both dumps.", shortName(only.name), role))
			return
		}
	}
}
