package rpc

import (
	"io"
	"slices"
	"unicode/utf8"
)

// Cut is a stream that was too long to keep whole.
type Cut struct {
	// Head and Tail are the start and the end of the stream.
	Head, Tail string
	// Omitted counts the bytes between them.
	Omitted int64
}

// capture keeps the start and the end of a stream, limit bytes in all.
type capture struct {
	limit      int
	head, tail []byte
	size       int64
}

// tee returns a writer to c, and also to other if there is one.
func (c *capture) tee(other io.Writer) io.Writer {
	if other == nil {
		return c
	}
	return io.MultiWriter(c, other)
}

func (c *capture) Write(p []byte) (int, error) {
	c.size += int64(len(p))
	room := min(len(p), c.limit/2-len(c.head))
	c.head = append(c.head, p[:room]...)
	c.tail = append(c.tail, p[room:]...)
	// Trimming only now and then keeps the copying in proportion to the stream.
	if len(c.tail) > 2*c.limit {
		c.trimTail()
	}
	return len(p), nil
}

func (c *capture) trimTail() {
	c.tail = slices.Delete(c.tail, 0, max(0, len(c.head)+len(c.tail)-c.limit))
}

// text returns what was kept, and how it was cut if it was. No character is split.
func (c *capture) text() (string, *Cut) {
	c.trimTail()
	head, tail := c.head, c.tail
	if c.size <= int64(c.limit) {
		return string(head) + string(tail), nil
	}
	for at := max(0, len(head)-utf8.UTFMax+1); at < len(head); at++ {
		if !utf8.FullRune(head[at:]) {
			head = head[:at]
		}
	}
	for dropped := 1; dropped < utf8.UTFMax && len(tail) > 0 && !utf8.RuneStart(tail[0]); dropped++ {
		tail = tail[1:]
	}
	cut := &Cut{Head: string(head), Tail: string(tail), Omitted: c.size - int64(len(head)+len(tail))}
	return cut.Head + cut.Tail, cut
}
