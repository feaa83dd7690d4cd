package main

import "github.com/spf13/cobra"

func (a *app) spriteCommands() []*cobra.Command { return nil }
