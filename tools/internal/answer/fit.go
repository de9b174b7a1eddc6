package answer

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// shortestCutText is the length below which cutting a text saves too little to be worth its loss.
const shortestCutText = 400

// Fit cuts the answer down to limit characters of JSON, and says in its warnings what was cut.
// Tools size their own lists; this is the guarantee behind them. It reports whether it succeeded.
func (n *Node) Fit(limit int) bool {
	if n.size() <= limit {
		return true
	}
	warnings := n.child("warnings")
	if warnings == nil {
		return false
	}
	notice := &Node{kind: text}
	warnings.children = slices.Insert(warnings.children, 0, notice)
	var cut []string
	for n.size() > limit {
		part := n.largestPart("", notice)
		if part.node == nil {
			return false
		}
		part.node.shrink()
		if !slices.Contains(cut, part.path) {
			cut = append(cut, part.path)
		}
		notice.value = fmt.Sprintf("The answer was over %d characters, so the end of %s was cut. "+
			"Ask for less at a time.", limit, strings.Join(cut, ", "))
	}
	return true
}

func (n *Node) size() int { return utf8.RuneCount(n.JSON()) }

// A part is a list or a text that can be made shorter.
type part struct {
	node *Node
	path string
	size int
}

func (n *Node) largestPart(path string, keep *Node) (largest part) {
	if n != keep && n.canShrink() {
		largest = part{node: n, path: path, size: n.size()}
	}
	for _, child := range n.children {
		inner := child.largestPart(strings.Trim(path+"."+child.name, "."), keep)
		// When one item is most of a list, shorten that item and keep the others.
		if inner.size > largest.size || (largest.node == n && inner.size*2 > largest.size) {
			largest = inner
		}
	}
	return largest
}

func (n *Node) canShrink() bool {
	if n.kind == list {
		return len(n.children) > 1
	}
	return n.kind == text && utf8.RuneCountInString(n.value) > shortestCutText
}

// shrink drops a quarter from the end, where the least important items are.
func (n *Node) shrink() {
	if n.kind == list {
		n.children = n.children[:max(len(n.children)*3/4, 1)]
		return
	}
	characters := []rune(n.value)
	n.value = string(characters[:len(characters)*3/4]) + "…"
}
