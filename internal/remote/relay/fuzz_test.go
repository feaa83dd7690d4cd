package relay

import (
	"bufio"
	"bytes"
	"testing"
)

// FuzzText gives the host's parsers any noise, and then a sound frame with any body.
func FuzzText(f *testing.F) {
	f.Add([]byte("Welcome [\n{"), Reply{Stderr: []byte("oops"), Output: []byte("data")}.body())
	f.Add([]byte(Request{Input: []byte("in")}.Word()), []byte("\x00\x00\x00\x00\x00text"))
	f.Fuzz(func(t *testing.T, noise, body []byte) {
		text := ToHost.AppendFrame(bytes.Clone(noise), bytes.Clone(body))
		var last []byte
		for in := bufio.NewReader(bytes.NewReader(text)); ; {
			frame, err := ToHost.ReadFrame(in)
			if err != nil {
				break
			}
			last = frame
		}
		if !bytes.Equal(last, body) {
			t.Errorf("the last frame holds %q", last)
		}
		if reply, err := ParseReply(string(text)); err == nil && (len(reply.Stderr) > MaxStderr || reply.Size > MaxFile) {
			t.Errorf("a reply passes its limits: %+v", reply)
		}
		var stream bytes.Buffer
		if exit, _ := CopyText(stream.Write, bufio.NewReader(bytes.NewReader(text)), ToHost); stream.Len()+len(exit.Stderr) > len(text) {
			t.Errorf("%d bytes of text gave %d", len(text), stream.Len())
		}
		if request, err := parseRequest(noise); err == nil {
			if again, err := parseRequest([]byte(request.Word())); err != nil || !bytes.Equal(again.Input, request.Input) {
				t.Errorf("a request does not survive its own encoding: %v", err)
			}
		}
	})
}
