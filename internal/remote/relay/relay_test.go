package relay

import (
	"bufio"
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// encoded returns the lines in which one side sends data.
func encoded(t *testing.T, d Direction, data []byte) []string {
	var text strings.Builder
	w := TextWriter{To: &text, Direction: d}
	_, err := w.Write(data)
	if err = errors.Join(err, w.End(Exit{Code: 3, Stderr: []byte("why")})); err != nil {
		t.Fatal(err)
	}
	return slices.Collect(strings.Lines(text.String()))
}

func decode(text string) ([]byte, Exit, error) {
	var data bytes.Buffer
	exit, err := CopyText(data.Write, bufio.NewReader(strings.NewReader(text)), ToHost)
	return data.Bytes(), exit, err
}

func TestTextSurvivesWhatChannelsAdd(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	data := make([]byte, 5*packetData)
	_, _ = source.Read(data)
	lines, echo := encoded(t, ToHost, data), encoded(t, ToRemote, data)
	between := []string{"", "\r\n", "[warn] slow\n", "{", "}", "[", "]", "[]", "\xff", echo[0], lines[0]}
	within := []string{"", "\n", "\r\n", echo[1]}
	for round := range 200 {
		var text strings.Builder
		for _, line := range lines {
			cut := random.IntN(len(line))
			text.WriteString(line[:cut] + within[random.IntN(len(within))] + line[cut:])
			text.WriteString(between[random.IntN(len(between))])
		}
		got, exit, err := decode(text.String())
		if err != nil || !bytes.Equal(got, data) || exit.Code != 3 || string(exit.Stderr) != "why" {
			t.Fatalf("round %d: got %d bytes, %+v, %v", round, len(got), exit, err)
		}
	}
}

func TestDamagedTextIsNeverPassedOn(t *testing.T) {
	data := bytes.Repeat([]byte("0123456789"), packetData)
	lines := encoded(t, ToHost, data)
	for _, second := range []string{"", lines[1][:100], lines[1][:100] + "AAAA" + lines[1][104:]} {
		got, _, err := decode(lines[0] + second + strings.Join(lines[2:], ""))
		if !errors.Is(err, ErrGap) || !bytes.Equal(got, data[:packetData]) {
			t.Errorf("got %d bytes, %v", len(got), err)
		}
	}
}

func TestAReplyThatClaimsTooMuchIsRefused(t *testing.T) {
	short := Reply{Stderr: []byte("four")}.body()
	for name, body := range map[string][]byte{
		"no header":  []byte("x"),
		"cut stderr": short[:len(short)-1],
		"huge share": Reply{Size: MaxFile + 1}.body(),
	} {
		if _, err := ParseReply(string(ToHost.AppendFrame(nil, body))); !errors.Is(err, ErrNoReply) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestSweepTakesOnlyOldSpoolsWithNoRelay(t *testing.T) {
	dir, old := t.TempDir(), time.Now().Add(-2*startingFor)
	for _, name := range []string{"live", "killed", "starting"} {
		spool := filepath.Join(dir, name)
		if err := os.Mkdir(spool, 0o700); err != nil {
			t.Fatal(err)
		}
		if name == "starting" {
			continue
		}
		listener, err := socketIn(spool, listen)
		if err = errors.Join(err, os.Chtimes(spool, old, old)); err != nil {
			t.Fatal(err)
		}
		defer func() { _ = listener.Close() }()
		if name == "killed" {
			_ = listener.Close()
		}
	}
	sweep(dir)
	if left, _ := filepath.Glob(dir + "/*"); !slices.Equal(left, []string{dir + "/live", dir + "/starting"}) {
		t.Errorf("left %q", left)
	}
}
