//go:build !linux

package transport

import "os"

// enlargePipe does nothing: only Linux lets a program size a pipe.
func enlargePipe(*os.File) {}
