package rpc

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	osexec "os/exec"
	"sync"
	"syscall"
	"testing"

	"github.com/sow/sow/transport/transporttest"
)

// spawner is a client whose sandbox is this machine's shell. A process's handle is its id.
type spawner struct{ processes sync.Map }

type spawned struct {
	cmd                   *osexec.Cmd
	stdin, stdout, stderr *os.File
}

type sandboxCall struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Handle int
		Script string
		Data   []byte
	}
}

func (s *spawner) spawn(script string) (any, error) {
	p := spawned{cmd: osexec.Command("sh", "-c", script)}
	var in, out, errOut *os.File
	in, p.stdin, _ = os.Pipe()
	p.stdout, out, _ = os.Pipe()
	p.stderr, errOut, _ = os.Pipe()
	defer closeFiles(in, out, errOut)
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = in, out, errOut
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	s.processes.Store(p.cmd.Process.Pid, p)
	return p.cmd.Process.Pid, nil
}

func closeFiles(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

func (s *spawner) answer(call sandboxCall) (any, error) {
	if call.Method == "spawn" {
		return s.spawn(call.Params.Script)
	}
	found, _ := s.processes.Load(call.Params.Handle)
	p := found.(spawned)
	switch call.Method {
	case "read":
		return readPiece(p.stdout), nil
	case "read_stderr":
		return readPiece(p.stderr), nil
	case "write":
		return p.stdin.Write(call.Params.Data)
	case "close_stdin":
		closeFiles(p.stdin)
	case "wait":
		_ = p.cmd.Wait()
		if status := p.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
			return 128 + int(status.Signal()), nil
		}
		return p.cmd.ProcessState.ExitCode(), nil
	case "kill":
		_ = p.cmd.Process.Kill()
		closeFiles(p.stdin, p.stdout, p.stderr)
	}
	return nil, nil
}

// readPiece returns nil at the end.
func readPiece(from io.Reader) []byte {
	piece := make([]byte, 64<<10)
	if n, _ := from.Read(piece); n > 0 {
		return piece[:n]
	}
	return nil
}

func TestAClientsSpawnKeepsTheTransportContract(t *testing.T) {
	calls, out := io.Pipe()
	c := &client{out: out, gone: func() {}, waiting: map[string]chan message{}}
	go func() {
		var s spawner
		for decoder := json.NewDecoder(bufio.NewReader(calls)); ; {
			var call sandboxCall
			if decoder.Decode(&call) != nil {
				return
			}
			if call.Method == "cancel" {
				continue
			}
			go func() {
				result, err := s.answer(call)
				reply := message{id: call.ID}
				reply.result, _ = json.Marshal(result)
				if err != nil {
					reply.err = &wireError{Message: err.Error()}
				}
				c.deliver(reply)
			}()
		}
	}()
	box, reach, err := newSandbox(c, SandboxOffer{Spawn: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		box.shutdown()
		_ = out.Close()
	})
	transporttest.Run(t, reach)
}
