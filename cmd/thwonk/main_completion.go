package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// hintCompletions tells the shell what each argument and flag takes, going by
// the word that stands for it in the help.
func hintCompletions(cmd *cobra.Command) {
	if cmd.ValidArgsFunction == nil && cmd.ValidArgs == nil && !cmd.HasSubCommands() {
		_, arguments, _ := strings.Cut(cmd.Use, " ")
		cmd.ValidArgsFunction = completionFor(arguments)
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		word, _ := pflag.UnquoteUsage(flag)
		// This fails only for a flag that has a completion of its own.
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, completionFor(word))
	})
	for _, sub := range cmd.Commands() {
		hintCompletions(sub)
	}
}

func completionFor(word string) cobra.CompletionFunc {
	switch upper := strings.ToUpper(word); {
	case strings.Contains(upper, "FOLDER"):
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case strings.Contains(upper, "FILE.WASM"):
		return cobra.FixedCompletions([]string{"wasm"}, cobra.ShellCompDirectiveFilterFileExt)
	case strings.Contains(upper, "FILE"):
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	case strings.Contains(word, "|"):
		return cobra.FixedCompletions(strings.Split(word, "|"), cobra.ShellCompDirectiveNoFileComp)
	}
	return cobra.NoFileCompletions
}
