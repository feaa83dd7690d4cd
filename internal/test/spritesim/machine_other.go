//go:build !linux

package spritesim

import (
	"errors"
	"runtime"
)

var errNotLinux = errors.New("the simulator needs Linux namespaces, which " + runtime.GOOS + " does not have")

type machine struct{}

func boot(disk) (*machine, error)                { return nil, errNotLinux }
func (*machine) start(command) (*process, error) { return nil, errNotLinux }
func (*machine) halt()                           {}
