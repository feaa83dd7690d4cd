package main

import "github.com/spf13/cobra"

func (a *app) watchCommands() []*cobra.Command { return nil }
