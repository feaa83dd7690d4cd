package main

import (
	"context"
	"encoding/base64"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/sow/sow/internal/base/prefix"
	"github.com/sow/sow/internal/base/quote"
)

// outliveTerminal keeps a hangup or a closed pipe from killing this process before it has ended
// the remote command. The first ends the context, and the second fails the write.
func outliveTerminal(ctx context.Context) (_ context.Context, release func()) {
	pipe := make(chan os.Signal, 1)
	signal.Notify(pipe, syscall.SIGPIPE)
	stop := func() {}
	if !signal.Ignored(syscall.SIGHUP) {
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
	}
	return ctx, func() {
		signal.Stop(pipe)
		stop()
	}
}

// remoteOutput returns the writer for remote bytes that go to file, and the function
// that ends them. A pipe or a file gets them as they are, and a terminal only text and colour.
func remoteOutput(file *os.File) (w io.Writer, end func()) {
	if !isTerminal(file) {
		return file, func() {}
	}
	s := &screen{to: file}
	return s, s.end
}

var (
	// harmless matches colour sequences, and the carriage return of CRLF and of progress bars.
	harmless = regexp.MustCompile(`\x1b\[[0-9;:]{0,64}m|\r`)
	// unfinished matches what the next write may turn into a colour sequence.
	unfinished = regexp.MustCompile(`\x1b(\[[0-9;:]{0,64})?$`)
)

// screen escapes whatever could steer a terminal, however it is split over writes.
type screen struct {
	to       io.Writer
	held     string
	coloured bool
}

func (s *screen) Write(p []byte) (int, error) {
	text := s.held + string(p)
	whole := wholeRunes(text)
	if at := unfinished.FindStringIndex(text); at != nil {
		whole = at[0]
	}
	text, s.held = text[:whole], text[whole:]
	var out strings.Builder
	done := 0
	for _, at := range harmless.FindAllStringIndex(text, -1) {
		out.WriteString(quote.Text(text[done:at[0]]) + text[at[0]:at[1]])
		done, s.coloured = at[1], s.coloured || text[at[0]] != '\r'
	}
	_, err := io.WriteString(s.to, out.String()+quote.Text(text[done:]))
	return len(p), err
}

// end leaves the terminal in its own colours.
func (s *screen) end() {
	rest := quote.Text(s.held)
	if s.coloured {
		rest += "\x1b[0m"
	}
	_, _ = io.WriteString(s.to, rest)
}

// wholeRunes returns the length of text less a last character that is cut short.
func wholeRunes(text string) int {
	for at := max(0, len(text)-utf8.UTFMax+1); at < len(text); at++ {
		if !utf8.FullRuneInString(text[at:]) {
			return at
		}
	}
	return len(text)
}

// captureLimit is how much of one stream --json holds.
const captureLimit = 1 << 20

// capture returns what keeps the start of a stream, for --json.
func capture() *prefix.Buffer { return &prefix.Buffer{Limit: captureLimit} }

// captured is a stream in JSON.
type captured struct {
	Data string `json:"data"`
	// Encoding is "utf-8" or "base64".
	Encoding  string `json:"encoding"`
	Truncated bool   `json:"truncated"`
	// Size is that of the whole stream.
	Size int64 `json:"size"`
}

func capturedIn(c *prefix.Buffer) *captured {
	r := &captured{Data: string(c.Data), Encoding: "utf-8", Truncated: c.Size > captureLimit, Size: c.Size}
	if r.Truncated {
		r.Data = r.Data[:wholeRunes(r.Data)]
	}
	if !utf8.ValidString(r.Data) {
		r.Data, r.Encoding = base64.StdEncoding.EncodeToString(c.Data), "base64"
	}
	return r
}
