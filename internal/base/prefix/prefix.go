// Package prefix keeps the start of a stream of any length.
package prefix

// Buffer is a writer that keeps the first Limit bytes in Data, and counts all in Size.
type Buffer struct {
	Limit int
	Data  []byte
	Size  int64
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.Data = append(b.Data, p[:min(len(p), b.Limit-len(b.Data))]...)
	b.Size += int64(len(p))
	return len(p), nil
}
