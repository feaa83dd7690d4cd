package rpc

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/sow/sow/internal/rpc/shape"
)

// noClient gives handles that lead nowhere.
type noClient struct{}

func (noClient) Input(shape.Handle) io.Reader    { return strings.NewReader("") }
func (noClient) Output(shape.Handle) io.Writer   { return io.Discard }
func (noClient) Listener(shape.Handle) func(any) { return func(any) {} }

// FuzzRequest checks that any line can be answered and decoded, and leaves the next one whole.
func FuzzRequest(f *testing.F) {
	for _, line := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"exec","params":{"args":["a"],"env":{"A":"b"},"timeout":1.5,"stdin":"aGk=","stdout":2}}`,
		`{"jsonrpc":"2.0","id":"x","method":"open","params":{"secrets":[{"local":"a"}],"sprite":{"network":{}},"progress":1}}`,
		`{"jsonrpc":"2.0","method":"pull","params":{"paths":["\"caf\\xe9\""]}}`,
		`{"jsonrpc":"2.0","id":1,"error":{"code":1,"message":"m","data":{"retryable":false}}}`,
		`{"jsonrpc":"2.0","id":1,"error":null}`,
		`{"id":7,"result":"` + strings.Repeat("x", 300) + `"}`,
		`[{"id":1}]`, `{"id":{}}`, "{\"id\":\"\xff\"}", `null`, `{`,
	} {
		f.Add([]byte(line))
	}
	const next = `{"jsonrpc":"2.0","id":2,"method":"next"}`
	f.Fuzz(func(t *testing.T, line []byte) {
		line = append(bytes.ReplaceAll(line, []byte("\n"), nil), "\n"+next...)
		in := bufio.NewReaderSize(bytes.NewReader(line), 16)
		var last message
		for m, err := readMessage(in, 256); err == nil; m, err = readMessage(in, 256) {
			if last = m; m.err == nil && !m.isReply && m.method == "" {
				t.Fatal("a request with no method was accepted")
			}
			var answer bytes.Buffer
			if err := writeMessage(&answer, outgoing{ID: m.id, Error: m.err}); err != nil || !json.Valid(answer.Bytes()) {
				t.Fatalf("the answer %q is not JSON: %v", answer.Bytes(), err)
			}
			for _, method := range Methods {
				_ = shape.Decode(m.params, reflect.New(method.Params).Interface(), noClient{})
			}
		}
		if last.method != "next" || last.err != nil {
			t.Fatalf("the next request came as %+v", last)
		}
	})
}
