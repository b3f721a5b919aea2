package layered

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// The search for an order is bounded by its work and not by time, so that it always gives the same result.
const (
	sweepsPerTry = 6
	maxTries     = 24
	orderBudget  = 100_000 // in nodes, for all tries together
)

// order tries several first orders, improves each by sweeps down and up, and keeps the one with the fewest crossings.
func (g *graph) order() {
	size := 1
	for _, layer := range g.layers {
		size += len(layer)
	}
	g.orderByWalk(func(links []*link) {
		slices.SortStableFunc(links, func(a, b *link) int { return cmp.Compare(a.path.Style, b.path.Style) })
	})
	best, fewest := g.copyLayers(), g.crossings()
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // it has to repeat itself
	for range min(max(orderBudget/size, 1), maxTries) {
		for sweep := 0; sweep < sweepsPerTry && fewest > 0; sweep++ {
			g.sweep(sweep%2 == 0)
			g.swapNeighbours(sweep%2 == 1)
			if n := g.crossings(); n < fewest {
				best, fewest = g.copyLayers(), n
			}
		}
		g.orderByWalk(func(links []*link) {
			random.Shuffle(len(links), func(i, j int) { links[i], links[j] = links[j], links[i] })
		})
	}
	g.layers = best
	for _, layer := range g.layers {
		renumber(layer)
	}
}

func (g *graph) copyLayers() (layers [][]*node) {
	for _, layer := range g.layers {
		layers = append(layers, slices.Clone(layer))
	}
	return layers
}

func renumber(layer []*node) {
	for i, n := range layer {
		n.index = i
	}
}

// orderByWalk puts the nodes in the order in which a depth-first walk meets them. That draws a tree without crossings.
func (g *graph) orderByWalk(arrange func([]*link)) {
	g.layers = make([][]*node, len(g.layers))
	seen := map[*node]bool{}
	var visit func(*node)
	visit = func(n *node) {
		if seen[n] {
			return
		}
		seen[n] = true
		g.add(n, n.layer)
		links := slices.Clone(n.below)
		arrange(links)
		for _, k := range links {
			visit(k.other(n).node)
		}
	}
	for _, b := range g.boxes {
		visit(b)
	}
}

// other returns the end that is not at n.
func (k *link) other(n *node) *pin {
	if k.from.node == n {
		return k.to
	}
	return k.from
}

// indexesAcross returns the places, in order, that some of the node's links lead to.
func (n *node) indexesAcross(links []*link) []int {
	indexes := make([]int, len(links))
	for i, k := range links {
		indexes[i] = k.other(n).node.index
	}
	slices.Sort(indexes)
	return indexes
}

// sweep sorts each layer by the mean place of its nodes' neighbours in the layer before. A node with none there stays
// behind the node that it follows.
func (g *graph) sweep(down bool) {
	layers := slices.All(g.layers)
	if !down {
		layers = slices.Backward(g.layers)
	}
	for _, layer := range layers {
		means, mean := make([]float64, len(layer)), 0.0
		for i, n := range layer {
			links := n.below
			if down {
				links = n.above
			}
			if sum := 0; len(links) > 0 {
				for _, k := range links {
					sum += k.other(n).node.index
				}
				mean = float64(sum) / float64(len(links))
			}
			means[i] = mean
		}
		slices.SortStableFunc(layer, func(a, b *node) int { return cmp.Compare(means[a.index], means[b.index]) })
		renumber(layer)
	}
}

// swapNeighbours exchanges nodes that stand side by side where that saves a crossing. With onTies it also does so where that
// only moves a crossing, since the next layer may then be able to save it.
func (g *graph) swapNeighbours(onTies bool) {
	const passes = 3
	for range passes {
		for _, layer := range g.layers {
			above, below := make([][]int, len(layer)), make([][]int, len(layer))
			for i, n := range layer {
				above[i], below[i] = n.indexesAcross(n.above), n.indexesAcross(n.below)
			}
			crossings := func(left, right *node) int {
				return inversions(above[left.index], above[right.index]) + inversions(below[left.index], below[right.index])
			}
			for i := 1; i < len(layer); i++ {
				now, swapped := crossings(layer[i-1], layer[i]), crossings(layer[i], layer[i-1])
				if swapped < now || onTies && swapped == now && now > 0 {
					layer[i-1], layer[i] = layer[i], layer[i-1]
				}
			}
			renumber(layer)
		}
	}
}

// inversions counts the pairs in which the one from left is the greater. Both lists are sorted, and it goes through the shorter.
func inversions(left, right []int) (count int) {
	if len(left) <= len(right) {
		for _, index := range left {
			less, _ := slices.BinarySearch(right, index)
			count += less
		}
		return count
	}
	for _, index := range right {
		notGreater, _ := slices.BinarySearch(left, index+1)
		count += len(left) - notGreater
	}
	return count
}

func (g *graph) crossings() (count int) {
	for _, layer := range g.layers {
		_, n := crossingsBelow(layer)
		count += n
	}
	return count
}

// crossingsBelow counts as a merge sort does. It also returns the sorted places that the nodes' links lead to.
func crossingsBelow(nodes []*node) (indexes []int, count int) {
	switch len(nodes) {
	case 0:
		return nil, 0
	case 1:
		return nodes[0].indexesAcross(nodes[0].below), 0
	}
	left, inLeft := crossingsBelow(nodes[:len(nodes)/2])
	right, inRight := crossingsBelow(nodes[len(nodes)/2:])
	count = inLeft + inRight + inversions(left, right)
	indexes = append(left, right...)
	slices.Sort(indexes)
	return indexes, count
}
