package main

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"os/signal"
)

// holdForPager collects what is printed, until show is called. That passes it to $PAGER, or less, if it is taller than the terminal.
func (a *app) holdForPager() (show func()) {
	var held bytes.Buffer
	restore := a.divert(&held)
	return func() {
		restore()
		rows := int(windowSize().Rows)
		if rows == 0 || bytes.Count(held.Bytes(), []byte("\n")) < rows || !page(held.Bytes()) {
			_, _ = held.WriteTo(a.out)
		}
	}
}

// page shows text in the user's pager, and reports whether there is one.
func page(text []byte) bool {
	const notFound = 127
	pager := exec.Command("/bin/sh", "-c", cmp.Or(os.Getenv("PAGER"), "less")+" 2>/dev/null")
	// R lets colours through.
	pager.Env = append([]string{"LESS=R"}, os.Environ()...)
	pager.Stdin, pager.Stdout = bytes.NewReader(text), os.Stdout
	// Ctrl-C is the pager's, which is left without its input if this process ends.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	_ = pager.Run()
	return pager.ProcessState != nil && pager.ProcessState.ExitCode() != notFound
}
