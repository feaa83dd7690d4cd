package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/sow/sow/seed"
	"golang.org/x/term"
)

// resetScreen undoes what a full-screen program leaves if it is cut off: the alternate
// screen, a hidden cursor, colours, mouse reports, bracketed paste and the keypad's mode.
const resetScreen = "\x1b7\x1b[?1049l\x1b8\x1b[?25h\x1b[0m\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?2004l\x1b[?1l\x1b>"

// terminal describes this process's terminal, for a remote command. If there is none, the command still gets one.
func (a *app) terminal() *seed.Terminal {
	resized := make(chan seed.WindowSize, 1)
	attach := func() func(seed.ExecResult, error) {
		a.progress.stop()
		stopFollowing := followWindow(resized)
		// Keys such as Ctrl-C then go to the remote as they are.
		cooked, err := term.MakeRaw(int(os.Stdin.Fd()))
		return func(ran seed.ExecResult, lost error) {
			stopFollowing()
			if err == nil {
				_ = term.Restore(int(os.Stdin.Fd()), cooked)
			}
			if cutOff := lost != nil || ran.TimedOut || ran.Exit > 128; cutOff && isTerminal(os.Stdout) && !a.json {
				fmt.Print(resetScreen)
			}
		}
	}
	return &seed.Terminal{Type: os.Getenv("TERM"), Size: windowSize(), Resized: resized, Attach: attach}
}

// windowSize returns the size of this process's terminal, or zero.
func windowSize() seed.WindowSize {
	for _, file := range []*os.File{os.Stdin, os.Stdout} {
		if columns, rows, err := term.GetSize(int(file.Fd())); err == nil {
			return seed.WindowSize{Rows: uint16(rows), Columns: uint16(columns)}
		}
	}
	return seed.WindowSize{}
}

// followWindow sends each new size of the terminal, until stop is called.
func followWindow(sizes chan<- seed.WindowSize) (stop func()) {
	changed := make(chan os.Signal, 1)
	signal.Notify(changed, syscall.SIGWINCH)
	go func() {
		for range changed {
			sizes <- windowSize()
		}
	}()
	return func() {
		signal.Stop(changed)
		close(changed)
	}
}
