package main

import "github.com/spf13/cobra"

func (a *app) infoCommands() []*cobra.Command { return nil }
