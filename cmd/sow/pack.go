package main

import "github.com/spf13/cobra"

func (a *app) packCommands() []*cobra.Command { return nil }
