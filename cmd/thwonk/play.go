package main

import "github.com/spf13/cobra"

func playerCommands() []*cobra.Command {
	return []*cobra.Command{newDemoCommand(), newConnectCommand()}
}
