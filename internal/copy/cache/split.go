package cache

import (
	"math/bits"

	"github.com/cespare/xxhash/v2"
)

const (
	minPart = 1 << 20
	maxPart = 64 << 20
	// perItem is about what a file or an object costs beside its content.
	perItem = 512
)

// Split cuts a list that is sorted by path into parts: about most of them or fewer, as long as they stay under 64 MiB.
// Whether a part ends after an item depends on that item's path and size, so that an edit seldom moves a boundary.
// The cuts are a stored format: moving them voids every cache.
func Split[T any](items []T, most int64, describe func(T) (path string, size int64)) [][]T {
	var total int64
	for _, item := range items {
		_, size := describe(item)
		total += size + perItem
	}
	// A power of two stays the same while a project grows, and each boundary of the next is one of its own.
	average := min(max(int64(1)<<bits.Len64(uint64(total/most)), minPart), maxPart)
	var parts [][]T
	start, filled := 0, int64(0)
	for i, item := range items {
		path, size := describe(item)
		size += perItem
		filled += size
		if int64(xxhash.Sum64String(path)%uint64(average)) < size || filled >= 4*average || i == len(items)-1 {
			parts = append(parts, items[start:i+1])
			start, filled = i+1, 0
		}
	}
	return parts
}
