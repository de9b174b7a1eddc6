package trt

// disjointSets is a union-find over the numbers below a count.
type disjointSets struct{ parent, size []int }

func newDisjointSets(count int) disjointSets {
	sets := disjointSets{parent: make([]int, count), size: make([]int, count)}
	for i := range count {
		sets.parent[i] = i
		sets.size[i] = 1
	}
	return sets
}

func (s disjointSets) find(i int) int {
	for s.parent[i] != i {
		s.parent[i] = s.parent[s.parent[i]]
		i = s.parent[i]
	}
	return i
}

func (s disjointSets) unite(a, b int) {
	a = s.find(a)
	b = s.find(b)
	if a == b {
		return
	}
	if s.size[a] < s.size[b] {
		a, b = b, a
	}
	s.parent[b] = a
	s.size[a] += s.size[b]
}
