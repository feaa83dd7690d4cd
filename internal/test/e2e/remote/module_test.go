package remote_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
)

func TestAnotherModuleUsesOneLinkConcurrently(t *testing.T) {
	t.Parallel()
	// The race detector needs a C compiler.
	testenv.Need(t, "gcc")
	w := e2e.New(t, nil)
	checkout, err := filepath.Abs("../../../..")
	e2e.Must(t, err)
	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join(checkout, name))
		e2e.Must(t, err)
		return string(content)
	}
	const module = "github.com/sow/sow"
	requirements := strings.Replace(read("go.mod"), module, "example.com/concurrent", 1)
	w.Local.Write(files{
		"main.go": read("testdata/concurrent/main.go"), "go.sum": read("go.sum"),
		"go.mod": requirements + "require " + module + " v0.0.0\nreplace " + module + " => " + strconv.Quote(checkout) + "\n",
	})
	build := exec.Command("go", "build", "-race", "-o", w.Dir+"/concurrent")
	build.Dir, build.Env = w.Local.Root, append(os.Environ(), "CGO_ENABLED=1")
	e2e.Run(t, build).Exits(0)
	e2e.Must(t, os.Link(e2e.BinDir+"/sow-agent", w.Dir+"/sow-agent"))

	ran := e2e.Run(t, exec.Command(w.Dir+"/concurrent", w.Dir+"/world")).Exits(0)
	equal(t, ran.Stdout+ran.Stderr, "100 callers came home, and 30000000 bytes\n")
}
