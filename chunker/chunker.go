// Package chunker cuts data into content-defined chunks, so that an edit changes
// only the chunks around it. The method is FastCDC with normalised chunking.
//
// The boundaries are a stored format. Starting from 0 at offset MinSize-64 of a
// chunk, each byte b updates a 64-bit hash to hash<<1 + gear[b]. The chunk ends at
// the first length of more than MinSize at which the hash has its top 14 bits clear
// (up to NormalSize) or its top 10 (beyond), and otherwise at MaxSize. gear holds
// the first 256 outputs of SplitMix64 seeded with 0x736f77, "sow" in ASCII.
//
// So whether a chunk ends depends on its own bytes alone, never on what follows.
package chunker

// Chunk sizes. The mean is about 8 KiB, and only the last chunk can be below MinSize.
const (
	MinSize    = 4 << 10
	NormalSize = 8 << 10
	MaxSize    = 64 << 10
)

const (
	gearSeed = 0x736f77
	// hashWindow is how many bytes the hash depends on.
	hashWindow = 64
	// A hash below the limit ends a chunk: seldom before NormalSize, soon after it.
	strictLimit = 1 << (64 - 14)
	looseLimit  = 1 << (64 - 10)
)

type gearTable [256]uint64

var gear = newGear(gearSeed)

func newGear(state uint64) *gearTable {
	var table gearTable
	for i := range table {
		state += 0x9e3779b97f4a7c15
		z := (state ^ state>>30) * 0xbf58476d1ce4e5b9
		z = (z ^ z>>27) * 0x94d049bb133111eb
		table[i] = z ^ z>>31
	}
	return &table
}

// Cut returns the length of the first chunk of data. Unless data runs to the end
// of the input, it should hold at least MaxSize bytes: with no boundary in it, Cut
// returns len(data).
func Cut(data []byte) int {
	if len(data) <= MinSize {
		return len(data)
	}
	var hash uint64
	for _, b := range data[MinSize-hashWindow : MinSize] {
		hash = hash<<1 + gear[b]
	}
	normal := min(len(data), NormalSize)
	n, hash := gear.roll(data[MinSize:normal], hash, strictLimit)
	if n > 0 {
		return MinSize + n
	}
	end := min(len(data), MaxSize)
	if n, _ = gear.roll(data[normal:end], hash, looseLimit); n > 0 {
		return normal + n
	}
	return end
}

// roll feeds data to hash, and returns how many bytes it took to fall below limit.
// If it never does, roll returns 0 and the last hash.
//
// Bytes go in pairs, whose sum does not depend on hash: that halves the chain of
// operations that must wait for each other.
func (g *gearTable) roll(data []byte, hash, limit uint64) (int, uint64) {
	i := 0
	for ; i < len(data)-7; i += 8 {
		block := (*[8]byte)(data[i : i+8])
		var odd uint64
		if odd, hash = pair(hash, g[block[0]], g[block[1]]); odd < limit {
			return i + 1, 0
		} else if hash < limit {
			return i + 2, 0
		}
		if odd, hash = pair(hash, g[block[2]], g[block[3]]); odd < limit {
			return i + 3, 0
		} else if hash < limit {
			return i + 4, 0
		}
		if odd, hash = pair(hash, g[block[4]], g[block[5]]); odd < limit {
			return i + 5, 0
		} else if hash < limit {
			return i + 6, 0
		}
		if odd, hash = pair(hash, g[block[6]], g[block[7]]); odd < limit {
			return i + 7, 0
		} else if hash < limit {
			return i + 8, 0
		}
	}
	for j, b := range data[i:] {
		if hash = hash<<1 + g[b]; hash < limit {
			return i + j + 1, 0
		}
	}
	return 0, hash
}

// pair returns the hash after each of two bytes with the gear values a and b.
func pair(hash, a, b uint64) (first, second uint64) {
	return hash<<1 + a, hash<<2 + (a<<1 + b)
}
