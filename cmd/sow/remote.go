package main

import "github.com/spf13/cobra"

func (a *app) remoteCommands() []*cobra.Command { return nil }
