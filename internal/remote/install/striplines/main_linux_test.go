package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The program needs each table that must stay: to move stacks, to find pointers, to recover, and to word a panic.
const program = `package main

import (
	"fmt"
	"runtime"
)

func sum(depth int, below *int) int {
	if depth == 0 {
		runtime.GC()
		return *below
	}
	here := *below + depth
	return sum(depth-1, &here)
}

//go:noinline
func element(i int) int { return []int{1}[i] }

func main() {
	fmt.Println(sum(10000, new(int)))
	func() {
		defer func() { fmt.Println(recover()) }()
		element(7)
	}()
	element(8)
}
`

func TestAStrippedProgramRunsAndItsTraceHasNoLines(t *testing.T) {
	dir := t.TempDir()
	source, built := filepath.Join(dir, "main.go"), filepath.Join(dir, "program")
	if err := os.WriteFile(source, []byte(program), 0o644); err != nil {
		t.Fatal(err)
	}
	build := exec.Command("go", "build", "-o", built, source)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	if err := stripFile(built); err != nil {
		t.Fatal(err)
	}
	out, _ := exec.Command(built).CombinedOutput()
	for _, want := range []string{"50005000\n", "out of range [7] with length 1\n", "out of range [8]", "main.element(", "?:0 +0x"} {
		if !strings.Contains(string(out), want) {
			t.Errorf("%q is not in:\n%s", want, out)
		}
	}
	if strings.Contains(string(out), "main.go") {
		t.Errorf("the trace names a file:\n%s", out)
	}
}
