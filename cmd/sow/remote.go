package main

import "github.com/spf13/cobra"

func (a *app) remoteCommands() []*cobra.Command {
	return []*cobra.Command{a.diffCommand(), a.execCommand(), a.shellCommand(), a.readCommand(), a.writeCommand()}
}
