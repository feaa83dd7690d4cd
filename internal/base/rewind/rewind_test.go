package rewind

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func TestASecondReaderGetsWhatTheFirstWasWaitingFor(t *testing.T) {
	source, typed := io.Pipe()
	stream := New(source, 100)
	go func() { _, _ = io.ReadFull(stream.Reader(), make([]byte, len("one two"))) }()
	_, _ = io.WriteString(typed, "one ")
	second, start := stream.Reader(), make([]byte, len("one "))
	if _, err := io.ReadFull(second, start); err != nil {
		t.Fatal(err)
	}
	go func() {
		_, _ = io.WriteString(typed, "two three")
		_ = typed.Close()
	}()
	if rest, err := io.ReadAll(second); string(start)+string(rest) != "one two three" || err != nil {
		t.Errorf("got %q, %q, %v", start, rest, err)
	}
}

func TestAPartNeverPassesForTheWhole(t *testing.T) {
	stream := New(strings.NewReader("12345"), 4)
	if all, err := io.ReadAll(stream.Reader()); string(all) != "12345" || err != nil {
		t.Errorf("the first reader got %q, %v", all, err)
	}
	if all, err := io.ReadAll(stream.Reader()); len(all) > 0 || !errors.Is(err, ErrTooLate) {
		t.Errorf("the second reader got %q, %v", all, err)
	}
}
