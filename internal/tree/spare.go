package tree

import (
	"math/bits"
	"sync"

	"github.com/sow/sow/manifest"
)

// spareNodes recycles the listings that a scan compares with the cache and then
// drops, which is most of them. It is safe for concurrent use.
type spareNodes struct {
	mu sync.Mutex
	// bySize has, at i, the listings with room for 1<<i nodes or more.
	bySize [bits.UintSize][][]manifest.Node
}

// get returns n empty nodes.
func (s *spareNodes) get(n int) []manifest.Node {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n == 0 {
		return nil
	}
	class := &s.bySize[bits.Len(uint(n))-1]
	last := len(*class) - 1
	if last < 0 {
		return make([]manifest.Node, n)
	}
	// One that is too small is dropped, so that the class soon has only large ones.
	nodes := (*class)[last]
	if *class = (*class)[:last]; cap(nodes) < n {
		return make([]manifest.Node, n)
	}
	clear(nodes[:n])
	return nodes[:n]
}

func (s *spareNodes) put(nodes []manifest.Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cap(nodes) > 0 {
		class := &s.bySize[bits.Len(uint(cap(nodes)))-1]
		*class = append(*class, nodes)
	}
}
