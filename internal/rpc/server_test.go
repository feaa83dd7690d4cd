package rpc

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sow/sow/internal/rpc/shape"
	"github.com/sow/sow/internal/test/spritesim/simtest"
	"github.com/sow/sow/internal/test/testenv"
)

// session is a client that writes the protocol by hand.
type session struct {
	*testing.T
	in  *io.PipeWriter
	out *bufio.Reader
}

type received struct {
	ID     json.RawMessage
	Method string
	Result json.RawMessage
	Error  struct {
		Code int
		Data struct{ Code, Message string }
	}
}

func startSession(t *testing.T) *session {
	requests, in := io.Pipe()
	out, answers := io.Pipe()
	ended := make(chan error)
	go func() { ended <- Serve(t.Context(), requests, answers, "test") }()
	t.Cleanup(func() {
		_, _ = in.Close(), out.Close()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	return &session{t, in, bufio.NewReader(out)}
}

// seededSession has the link 1, to a local directory that it returns.
func seededSession(t *testing.T) (*session, string) {
	local, remote, state := t.TempDir(), filepath.Join(t.TempDir(), "remote"), t.TempDir()
	s := startSession(t)
	s.call("open", fmt.Sprintf(`{"dir":%q,"target":%q,"state_dir":%q}`, local, remote, state))
	if answer := s.call("seed", `{"link":1}`); answer.Result == nil {
		t.Fatal(answer.Error)
	}
	return s, remote
}

func (s *session) send(line string) {
	s.Helper()
	if _, err := io.WriteString(s.in, line+"\n"); err != nil {
		s.Fatal(err)
	}
}

func (s *session) request(id, method, params string) {
	s.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%q,"method":%q,"params":%s}`, id, method, params))
}

func (s *session) next() (m received) {
	s.Helper()
	line, err := s.out.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &m)
	}
	if err != nil {
		s.Fatal(err)
	}
	return m
}

// call fails the test unless the next message is the request's answer.
func (s *session) call(method, params string) received {
	s.Helper()
	s.request("call", method, params)
	answer := s.next()
	if string(answer.ID) != `"call"` {
		s.Fatalf("before the answer to %s came %+v", method, answer)
	}
	return answer
}

func TestABadMessageGetsAnErrorAndTheServerGoesOn(t *testing.T) {
	s := startSession(t)
	const start = `{"jsonrpc":"2.0","id":5,`
	for _, c := range []struct {
		line, id string
		code     int
	}{
		{`hello`, "null", codeParse},
		{start + `"method":`, "5", codeParse},
		{start + "\"method\":\"\xff\"}", "5", codeParse},
		{strings.Repeat("[", 100_000), "null", codeParse},
		{`[` + start + `"method":"hello"}]`, "null", codeInvalidRequest},
		{`42`, "null", codeInvalidRequest},
		{`{"id":5,"method":"hello"}`, "5", codeInvalidRequest},
		{`{"jsonrpc":"2.0","id":[],"method":"hello"}`, "null", codeInvalidRequest},
		{start + `"method":7}`, "5", codeInvalidRequest},
		{start + `"method":"write","params":{"content":"` + strings.Repeat("A", MaxMessage) + `"}}`, "5", codeInvalidRequest},
		{start + `"method":"fly"}`, "5", codeUnknownMethod},
		{start + `"method":"hello","params":[1]}`, "5", codeInvalidParams},
		{start + `"method":"pull"}`, "5", codeInvalidParams},
		{start + `"method":"pull","params":{"link":9}}`, "5", 2},
	} {
		s.send(c.line)
		if got := s.next(); string(got.ID) != c.id || got.Error.Code != c.code || got.Error.Data.Code == "" {
			t.Errorf("%.60q got the id %s and %+v, want %s and %d", c.line, got.ID, got.Error, c.id, c.code)
		}
	}
	s.send("\r\n\ufeff " + start + "\"method\":\"hello\"}\r")
	if got := string(s.next().Result); got != `{"protocol":1,"version":"test"}` {
		t.Errorf("hello returned %s", got)
	}
}

func TestAWrongParamIsNamed(t *testing.T) {
	s, _ := seededSession(t)
	for params, want := range map[string]string{
		`"args":null`:                     "args is missing",
		`"args":"make test"`:              "args: it must be a list",
		`"args":["rm",null]`:              "args: item 1 is null",
		`"args":["true"],"pul":true`:      `"pul" is unknown`,
		`"args":["true"],"pull":"no"`:     "pull: it must be of type bool, not string",
		`"args":["true"],"timeout":-1`:    "timeout: it must be a number of seconds",
		`"args":["true"],"timeout":1e300`: "timeout: it must be a number of seconds",
		`"args":["true"],"stdout":"x"`:    "stdout: it must be a handle",
		`"args":["true"],"capture":-1`:    "capture must be",
		`"args":["true"],"env":{"A=":""}`: "has an =",
	} {
		if got := s.call("exec", `{"link":1,`+params+`}`).Error.Data; got.Code != "usage" || !strings.Contains(got.Message, want) {
			t.Errorf("%s: got %+v, want %q", params, got, want)
		}
	}
}

func TestAnUnansweredWriteHoldsOnlyItsCommandUntilThatIsCancelled(t *testing.T) {
	s, remote := seededSession(t)
	s.request("slow", "exec", `{"link":1,"stdout":7,"args":["sh","-c","head -c 200000000 /dev/zero && touch finished"]}`)
	write := s.next()
	if write.Method != "write" {
		t.Fatalf("got %+v, want a write", write)
	}
	for range 20 {
		if got := s.call("exec", `{"link":1,"args":["echo","beside"]}`); !strings.Contains(string(got.Result), `"beside\n"`) {
			t.Fatalf("the other command returned %+v", got)
		}
	}
	s.request("slow", "hello", `{}`)
	if got := s.next(); got.Error.Code != codeInvalidRequest {
		t.Errorf("an id that is in use got %+v", got)
	}

	s.send(`{"jsonrpc":"2.0","method":"cancel","params":{"id":"slow"}}`)
	if cancel, answer := s.next(), s.next(); cancel.Method != "cancel" || answer.Error.Data.Code != "interrupted" {
		t.Errorf("got %+v and %+v, want the write cancelled and the command interrupted", cancel, answer)
	}
	if _, err := os.Stat(filepath.Join(remote, "finished")); err == nil {
		t.Error("the command ran to its end, although its output was not taken")
	}
}

func TestAnOversizedAnswerFailsTheCallThatWaitsForIt(t *testing.T) {
	s, _ := seededSession(t)
	s.request("big", "write", `{"link":1,"path":"file","content":3}`)
	s.send(`{"jsonrpc":"2.0","id":` + string(s.next().ID) + `,"result":"` + strings.Repeat("A", MaxMessage) + `"}`)
	if got := s.next().Error.Data; got.Code != "callback_failed" || !strings.Contains(got.Message, "longer than") {
		t.Errorf("got %+v", got)
	}
}

func TestEachMethodHasItsRequiredParamsAndNoParamTwice(t *testing.T) {
	for _, m := range Methods {
		var keys []string
		if m.OnLink {
			keys = append(keys, "link")
		}
		for _, field := range shape.Fields(m.Params) {
			if slices.Contains(keys, field.Key) {
				t.Errorf("%s has two params called %s", m.Name, field.Key)
			}
			keys = append(keys, field.Key)
		}
		for _, key := range m.Required {
			if !slices.Contains(keys, key) {
				t.Errorf("%s requires %s, which it does not take", m.Name, key)
			}
		}
	}
}

func TestALaneTakesItsOptionsBesideItsChoice(t *testing.T) {
	testenv.Need(t, "git")
	s, sim := startSession(t), simtest.Start(t, 0)
	choice := fmt.Sprintf(`"dir":%q,"state_dir":%q,"name":"box","credentials":{"token":%q,"api_url":%q}`,
		t.TempDir(), t.TempDir(), sim.Token, sim.Getenv("SPRITES_API_URL"))
	for _, step := range []struct{ method, options, code string }{
		{"bake_lane", "", ""},
		{"prepare_lane", `,"card":"task","branch":"main"`, "bad_branch"},
		{"reset_lane", "", "needs_yes"},
		{"reset_lane", `,"yes":true`, ""},
		{"lane_status", `,"yes":true`, "usage"},
		{"lane_status", "", ""},
	} {
		if got := s.call(step.method, "{"+choice+step.options+"}").Error.Data; got.Code != step.code {
			t.Errorf("%s%s: got %+v, want the code %q", step.method, step.options, got, step.code)
		}
	}
}
